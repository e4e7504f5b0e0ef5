"""Solves a stored system with NumPy or SciPy: least_squares.py SYSTEM.h5 METHOD.

The methods are normal, blocks, lstsq, lsqr, lsmr and lsmr-blocks.
An iterative method is told the fewest iterations that reach an error of 1e-9, which no user could know. The
first run finds that number and keeps it beside the system.
"""

import json
import operator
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

ITERATIVE = ("lsqr", "lsmr", "lsmr-blocks")
MOST_ITERATIONS = 32
BLOCK_ROWS = 4000
CORES = len(os.sched_getaffinity(0))


def solve_in_blocks(a: Any, b: Any) -> Any:
    """The normal equations with threads over the rows, for a BLAS held to one thread: its own threads share
    out the columns, which are too few."""
    def products(first: int) -> tuple[Any, Any]:
        rows = a[first:first + BLOCK_ROWS]
        return rows.T @ rows, b[first:first + BLOCK_ROWS] @ rows

    with ThreadPoolExecutor(CORES) as pool:
        grams, moments = zip(*pool.map(products, range(0, len(b), BLOCK_ROWS)))
    return linalg.cho_solve(linalg.cho_factor(sum(grams)), sum(moments))


def threaded_products(a: Any) -> Any:
    """A sparse matrix as an operator with a thread for each block of rows: SciPy's own products use one."""
    edges = np.linspace(0, a.shape[0], CORES + 1, dtype=int)
    blocks, pool = [a[first:end] for first, end in zip(edges, edges[1:])], ThreadPoolExecutor(CORES)

    def product(v: Any) -> Any:
        return np.concatenate(list(pool.map(operator.matmul, blocks, [v] * CORES)))

    def transposed_product(u: Any) -> Any:
        return sum(pool.map(operator.matmul, np.split(u, edges[1:-1]), blocks))

    return LinearOperator(a.shape, matvec=product, rmatvec=transposed_product, dtype=a.dtype)


def solve(method: str, a: Any, b: Any, iterations: int) -> Any:
    if method == "normal":
        return linalg.cho_solve(linalg.cho_factor(a.T @ a), b @ a)
    if method == "blocks":
        return solve_in_blocks(a, b)
    if method == "lstsq":
        return np.linalg.lstsq(a, b, rcond=None)[0]
    if method == "lsqr":
        return lsqr(a, b, atol=0, btol=0, conlim=0, iter_lim=iterations)[0]
    return lsmr(a, b, atol=0, btol=0, conlim=0, maxiter=iterations)[0]


def main() -> None:
    path, method = Path(sys.argv[1]), sys.argv[2]
    with h5py.File(path) as file:
        x, b, solution = file["x"], file["y"][:], file["known/solution"][:]
        if isinstance(x, h5py.Group):
            a = sparse.csr_matrix((x["data"][:], x["indices"][:], x["indptr"][:]), tuple(x.attrs["shape"]))
        else:
            a = x[:]
    if method == "lsmr-blocks":
        a = threaded_products(a)
    elif method in ITERATIVE:  # given the matrix itself, SciPy would copy it to take its conjugate
        a = LinearOperator(a.shape, matvec=a.dot, rmatvec=a.T.dot, dtype=a.dtype)

    def error(iterations: int) -> float:
        return float(np.linalg.norm(solve(method, a, b, iterations) - solution) / np.linalg.norm(solution))

    memo = path.with_suffix(f".{method}-iterations")
    if method in ITERATIVE and not memo.exists():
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
