"""Solves a stored system with NumPy or SciPy: least_squares.py SYSTEM.h5 normal|blocks|lstsq|lsqr|lsmr.

An iterative method is told the fewest iterations that reach an error of 1e-9, which no user could know. The
first run finds that number and keeps it beside the system.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, lsmr, lsqr

MOST_ITERATIONS = 32
BLOCK_ROWS = 4000


def solve_in_blocks(a: Any, b: Any) -> Any:
    """The normal equations with threads over the rows, for a BLAS held to one thread: its own threads share
    out the columns, which are too few."""
    def products(first: int) -> tuple[Any, Any]:
        rows = a[first:first + BLOCK_ROWS]
        return rows.T @ rows, b[first:first + BLOCK_ROWS] @ rows

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        grams, moments = zip(*pool.map(products, range(0, len(b), BLOCK_ROWS)))
    return linalg.cho_solve(linalg.cho_factor(sum(grams)), sum(moments))


def solve(method: str, a: Any, b: Any, iterations: int) -> Any:
    if method == "normal":
        return linalg.cho_solve(linalg.cho_factor(a.T @ a), b @ a)
    if method == "blocks":
        return solve_in_blocks(a, b)
    if method == "lstsq":
        return np.linalg.lstsq(a, b, rcond=None)[0]
    # Given the matrix itself, SciPy would copy it to take its conjugate.
    products = LinearOperator(a.shape, matvec=a.dot, rmatvec=a.T.dot, dtype=a.dtype)
    if method == "lsqr":
        return lsqr(products, b, atol=0, btol=0, conlim=0, iter_lim=iterations)[0]
    return lsmr(products, b, atol=0, btol=0, conlim=0, maxiter=iterations)[0]


def main() -> None:
    path, method = Path(sys.argv[1]), sys.argv[2]
    with h5py.File(path) as file:
        x, b, solution = file["x"], file["y"][:], file["known/solution"][:]
        if isinstance(x, h5py.Group):
            a = sparse.csr_matrix((x["data"][:], x["indices"][:], x["indptr"][:]), tuple(x.attrs["shape"]))
        else:
            a = x[:]

    def error(iterations: int) -> float:
        return float(np.linalg.norm(solve(method, a, b, iterations) - solution) / np.linalg.norm(solution))

    memo = path.with_suffix(f".{method}-iterations")
    if method in ("lsqr", "lsmr") and not memo.exists():
        too_few, enough = 0, MOST_ITERATIONS
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if error(middle) <= 1e-9 else (middle, enough)
        memo.write_text(str(enough))
    iterations = int(memo.read_text()) if memo.exists() else 0
    began = time.perf_counter()
    quality = error(iterations)
    print(json.dumps({"seconds": time.perf_counter() - began, "quality": quality}))


if __name__ == "__main__":
    main()
