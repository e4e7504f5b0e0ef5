"""Least-squares systems with known solutions, and the sides that solve them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from harness import RUN, Bench, Case, Report, Side, on_one_core

NOISE = 0.1
DENSE_ROWS, DENSE_COLUMNS = 400_000, 200
Array = np.ndarray[Any, np.dtype[np.float64]]


def write_system(path: Path, a: Any, noise: float, gram: Callable[[Array], Array],
                 sides: tuple[int, ...] = ()) -> None:
    """Stores A, dense or CSR, with b = A x + noise and the least-squares solution. `gram` solves roughly with
    A^T A; refinement with residuals in long double takes that to the last digits. `sides` is (K,) for K
    right-hand sides, which get float64 residuals since long double has no BLAS."""
    exact = np.float64 if sides else np.longdouble
    random = np.random.default_rng(2)
    rows, columns = a.shape
    solution = random.standard_normal((columns, *sides))
    b = a @ solution + noise * random.standard_normal((rows, *sides))
    for _ in range(3):
        gradient = np.zeros(solution.shape, exact)
        for first in range(0, rows, 20_000):
            part = a[first:first + 20_000].astype(exact)
            gradient += part.T @ (b[first:first + 20_000] - part @ solution.astype(exact))
        solution += gram(gradient.astype(np.float64))
    with h5py.File(path, "w") as file:
        file["y"], file["known/solution"] = b, solution
        if isinstance(a, np.ndarray):
            file["x"] = a
        else:
            file["x/data"], file["x/indices"], file["x/indptr"] = a.data, a.indices, a.indptr
            file["x"].attrs["shape"] = a.shape


def solution_reader(out: Path, system: Path) -> Callable[[Report], tuple[float, float]]:
    """Reads a solve's seconds, and the error of the x that it wrote to `out`."""
    def read(said: Report) -> tuple[float, float]:
        with h5py.File(out) as run, h5py.File(system) as problem:
            x, solution = run["solution"][:], problem["known/solution"][:]
        return said["solve_seconds"], float(np.linalg.norm(x - solution) / np.linalg.norm(solution))

    return read


def solving_case(bench: Bench, name: str, system: Path, peers: dict[str, str],
                 one_core_peers: dict[str, str]) -> Case:
    """A peer is a name, and a method of least_squares.py."""
    out = bench.folder / "solve.h5"
    read = solution_reader(out, system)

    def peer(label: str, method: str) -> Side:
        own_threads = method in ("blocks", "lsmr-blocks")
        limits = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"} if own_threads else {}
        return Side(label, bench.peer("least_squares.py", system, method), environment=limits)

    words = ("solve", system, "--out", out, "--force", "--seed", RUN)
    sides = [Side("easgd", bench.easgd(*words, ranks=bench.cores), read, ours=True),
             on_one_core(Side("easgd", bench.easgd(*words), read, ours=True)),
             *(peer(*named) for named in peers.items()),
             *(on_one_core(peer(*named)) for named in one_core_peers.items())]
    return Case(name, sides, "error of x", at_most=1e-9)


def make_dense(noise: float, condition: float, path: Path) -> None:
    """The singular values fall evenly in logarithm, under a rotation that no scaling of columns undoes."""
    random = np.random.default_rng(1)
    a = random.standard_normal((DENSE_ROWS, DENSE_COLUMNS))
    if condition > 1:
        rotation = np.linalg.qr(random.standard_normal((DENSE_COLUMNS, DENSE_COLUMNS)))[0]
        a = a @ (np.geomspace(1, 1 / condition, DENSE_COLUMNS)[:, None] * rotation)
    write_system(path, a, noise, partial(np.linalg.solve, a.T @ a))


def dense_systems(bench: Bench) -> Iterator[tuple[str, float, Path]]:
    """The name, the noise and the file of each of W4's systems."""
    for name, noise, condition in ("consistent", 0, 1), ("noisy", NOISE, 1), ("condition 1e4", NOISE, 1e4):
        path = bench.made(f"w4-{name.replace(' ', '-')}.h5", partial(make_dense, noise, condition))
        yield name, noise, path
