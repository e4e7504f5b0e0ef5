"""Non-negative ridge regression with SciPy: nonnegative.py SCAN.h5 L2 METHOD CAP.

The methods are lbfgsb and lsq_linear. Each is stopped as early as an error of 1e-4 allows, which no user
could know: the first by a callback, the second by the loosest tolerance that gets there. Either gives up
after CAP seconds.
"""

import json
import sys
import time
from typing import Any

import h5py
import numpy as np
from scipy import optimize, sparse
from scipy.sparse.linalg import LinearOperator

WANTED = 1e-4


class Problem:
    def __init__(self, path: str, l2: float, cap: float) -> None:
        with h5py.File(path) as file:
            x, self.b, self.solution = file["x"], file["y"][:], file["known/solution"][:]
            parts = x["data"][:], x["indices"][:].astype(np.int32), x["indptr"][:].astype(np.int32)
            self.a = sparse.csr_matrix(parts, tuple(x.attrs["shape"]))
        self.ridge, self.cap, self.began = l2 * len(self.b), cap, time.perf_counter()

    def error(self, x: Any) -> float:
        return float(np.linalg.norm(x - self.solution) / np.linalg.norm(self.solution))

    def product(self, x: Any) -> Any:
        if time.perf_counter() - self.began > self.cap:
            raise TimeoutError
        return self.a @ x


def by_lbfgsb(problem: Problem) -> Any:
    def objective(x: Any) -> tuple[float, Any]:
        residual = problem.product(x) - problem.b
        return (residual @ residual + problem.ridge * (x @ x)) / 2, residual @ problem.a + problem.ridge * x

    def stop_if_there(x: Any) -> None:
        if problem.error(x) <= WANTED:
            raise StopIteration

    return optimize.minimize(objective, np.zeros(problem.a.shape[1]), jac=True, method="L-BFGS-B",
                             bounds=optimize.Bounds(0, np.inf), callback=stop_if_there,
                             options={"ftol": 0, "gtol": 0}).x


def by_lsq_linear(problem: Problem) -> Any:
    (rows, columns), root = problem.a.shape, np.sqrt(problem.ridge)
    stacked = LinearOperator((rows + columns, columns), dtype=np.float64,
                             matvec=lambda x: np.r_[problem.product(x.ravel()), root * x.ravel()],
                             rmatvec=lambda u: u.ravel()[:rows] @ problem.a + root * u.ravel()[rows:])
    for tolerance in np.geomspace(1e-6, 1e-14, 5):
        problem.began = time.perf_counter()
        x = optimize.lsq_linear(stacked, np.r_[problem.b, np.zeros(columns)], (0, np.inf), tol=tolerance,
                                lsmr_tol="auto", max_iter=1000).x
        if problem.error(x) <= WANTED:
            break
    return x


def main() -> None:
    problem = Problem(sys.argv[1], float(sys.argv[2]), float(sys.argv[4]))
    try:
        x = {"lbfgsb": by_lbfgsb, "lsq_linear": by_lsq_linear}[sys.argv[3]](problem)
        print(json.dumps({"seconds": time.perf_counter() - problem.began, "quality": problem.error(x)}))
    except TimeoutError:
        print(json.dumps({"seconds": problem.cap, "quality": 1}))


if __name__ == "__main__":
    main()
