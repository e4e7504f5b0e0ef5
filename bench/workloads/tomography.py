"""Scans of 64 x 64 and 256 x 256 with 2% noise: x >= 0 with a ridge, to a relative error of 1e-4 in x."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from harness import RUN, Bench, Case, Side, on_one_core, run_json
from scipy import sparse
from systems import solution_reader

# The side, the angles, and an l2 near the one that gives the best image.
SCANS = [(64, 90, 2e-4), (256, 180, 4e-4)]
PEERS = {"SciPy L-BFGS-B": "lbfgsb", "SciPy lsq_linear": "lsq_linear"}


def make(bench: Bench, side: int, angles: int, l2: float, path: Path) -> None:
    """The optimum is easgd's, proved here: the projected gradient over the ridge bounds its error."""
    out = bench.folder / "solve.h5"
    run_json(bench.easgd("generate", "tomography", "--shape", side, "--angles", angles, "--out", path))
    run_json(bench.easgd("solve", path, "--nonnegative", "--l2", l2, "--out", out, "--force"))
    with h5py.File(path, "r+") as file, h5py.File(out) as run:
        rows, b, x = file["x"], file["y"][:], run["solution"][:]
        a = sparse.csr_matrix((rows["data"][:], rows["indices"][:], rows["indptr"][:]), (len(b), len(x)))
        gradient = (a @ x - b) @ a + l2 * len(b) * x
        bound = np.linalg.norm(np.where(x > 0, gradient, np.minimum(gradient, 0))) / (l2 * len(b))
        if x.min() < 0 or bound > 1e-8 * np.linalg.norm(x):
            raise ValueError(f"the solution of {path} is not the optimum")
        file["known/solution"] = x


def cases(bench: Bench) -> Iterator[Case]:
    out = bench.folder / "solve.h5"
    for side, angles, l2 in SCANS:
        scan = bench.made(f"scan-{side}.h5", partial(make, bench, side, angles, l2))
        read = solution_reader(out, scan)
        words = ("solve", scan, "--nonnegative", "--l2", l2, "--tol", 1e-4, "--out", out, "--force",
                 "--seed", RUN)
        peers = [Side(name, bench.peer("nonnegative.py", scan, l2, method, bench.cap), cap=bench.cap)
                 for name, method in PEERS.items()]
        sides = [Side("easgd", bench.easgd(*words, ranks=bench.cores), read, ours=True),
                 on_one_core(Side("easgd", bench.easgd(*words), read, ours=True)),
                 peers[0], *map(on_one_core, peers)]
        yield Case(f"scan {side} x {side}", sides, "error of x", at_most=1e-4)
