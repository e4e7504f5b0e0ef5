"""Linear systems for the tests of solve, their exact solutions, and running solve on them."""

import decimal
import json
import subprocess

import h5py
import numpy as np
from scipy import sparse


def write_system(a, b, path="system.h5"):
    with h5py.File(path, "w") as file:
        file["y"] = np.asarray(b, float)
        if sparse.issparse(a):
            a = a.tocsr()
            file["x/data"], file["x/indices"], file["x/indptr"] = a.data, a.indices, a.indptr
            file["x"].attrs["shape"] = a.shape
        else:
            file["x"] = np.asarray(a, float)
    return path


def read_scan(path):
    """A, b and the true image of a file from `generate tomography`."""
    with h5py.File(path) as file:
        rows, b, image = file["x"], file["y"][:], file["truth/coefficients"][0]
        parts = rows["data"][:], rows["indices"][:], rows["indptr"][:]
    return sparse.csr_matrix(parts, (len(b), len(image))), b, image


def scan(easgd, side, angles, *options):
    """Writes scan.h5, and returns what it holds."""
    easgd.run("generate", "tomography", "--shape", side, "--angles", angles, *options, "--out", "scan.h5",
              "--force")
    return read_scan("scan.h5")


def stored(name="solution", path="run.h5"):
    with h5py.File(path) as run:
        return run[name][:]


def solve(easgd, a, b, *options, **how):
    """The solution and the summary."""
    summary = easgd.json("solve", write_system(a, b), "--force", *options, **how)
    return stored(), summary


def attempt(easgd, *arguments, ranks=0):
    """The solution and the summary of a solve that may or may not converge."""
    done = subprocess.run(easgd.command("solve", *arguments, "--force", "--json", ranks=ranks), text=True,
                          capture_output=True, stdin=subprocess.DEVNULL, timeout=120)
    assert done.returncode in (0, 3), done.stderr
    summary = json.loads(done.stdout)
    assert (summary["status"] == "finished") == (done.returncode == 0)
    return stored(), summary


def error(x, solution):
    return np.linalg.norm(x - solution) / np.linalg.norm(solution)


def assert_honest(x, summary, solution):
    assert error(x, solution) <= 2 * summary["estimated_error"] + 1e-15


def lapack(a, b):
    return np.linalg.lstsq(a.toarray() if sparse.issparse(a) else a, b, rcond=None)[0]


def conditioned(random, rows, columns, condition):
    """Singular values from 1 down to 1 / condition, between random rotations."""
    rank = min(rows, columns)
    left, right = (np.linalg.qr(random.standard_normal((size, rank)))[0] for size in (rows, columns))
    return left * np.geomspace(1, 1 / condition, rank) @ right.T


def scattered(random, rows, columns, per_row):
    entries = rows * per_row
    places = np.repeat(np.arange(rows), per_row), random.integers(0, columns, entries)
    return sparse.csr_matrix((random.standard_normal(entries), places), shape=(rows, columns))


def exact_solution(a, b):
    """For A of full rank, from the normal equations in 120 digits; the shortest if A is wide."""
    with decimal.localcontext(decimal.Context(prec=120)):
        a, b = (np.vectorize(decimal.Decimal, [object])(np.asarray(v, float)) for v in (a, b))
        wide = a.shape[0] < a.shape[1]
        table = np.column_stack([a @ a.T, b] if wide else [a.T @ a, a.T @ b])
        for k in range(len(table)):
            pivot = table[k] / table[k, k]
            table -= np.outer(table[:, k], pivot)
            table[k] = pivot
        return (a.T @ table[:, -1] if wide else table[:, -1]).astype(float)
