"""Poisson regression with its gradient in NumPy, minimised by libeasgd through ctypes.

    mpirun -np 3 python3 numpy_gradient.py [PATH/TO/libeasgd.so]
"""

import ctypes
import sys
import traceback
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any, Callable

import numpy as np
from numpy.ctypeslib import as_array
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Objective = Callable[[Vector, NDArray[np.int64]], tuple[float, Vector]]


class Batch(ctypes.Structure):
    """easgd_batch of easgd.h."""

    _fields_ = [("worker", c_int), ("workers", c_int), ("step", c_int64), ("n", c_size_t),
                ("rows", POINTER(c_int64)), ("count", c_size_t)]


Callback = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(Batch), POINTER(c_double), POINTER(c_double),
                            POINTER(c_double))


def minimize(library: ctypes.CDLL, world: c_void_p, objective: Objective, start: Vector,
             **options: object) -> Vector:
    """Minimises objective(x, rows), which returns the loss and its gradient on those rows."""

    def callback(_user: Any, batch: Any, x: Any, loss: Any, gradient: Any) -> int:
        # ctypes would swallow an exception, and the run would go on with no gradient.
        try:
            shape = (batch[0].n,)
            rows = as_array(batch[0].rows, (batch[0].count,))
            loss[0], as_array(gradient, shape)[:] = objective(as_array(x, shape), rows)
            return 0
        except BaseException:
            traceback.print_exc()
            return 1

    def check(status: int) -> None:
        if status != 0:
            raise RuntimeError(library.easgd_message(handle).decode())

    library.easgd_message.restype = c_char_p
    handle = c_void_p()
    x = np.array(start, dtype=np.float64)
    try:
        check(library.easgd_create(world, byref(handle)))
        for key, value in options.items():
            check(library.easgd_set(handle, key.encode(), str(value).encode()))
        check(library.easgd_minimize(handle, c_size_t(x.size), c_void_p(x.ctypes.data), Callback(callback),
                                     None))
    finally:
        library.easgd_destroy(handle)
    return x


def main() -> None:
    # The library brings Open MPI with it, in which MPI_COMM_WORLD is the address of this symbol.
    library = ctypes.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libeasgd.so.0.1", ctypes.RTLD_GLOBAL)
    world = c_void_p(ctypes.addressof(ctypes.c_char.in_dll(library, "ompi_mpi_comm_world")))
    library.easgd_prepare_mpi()
    library.MPI_Init(None, None)
    rank = c_int()
    library.MPI_Comm_rank(world, byref(rank))

    random = np.random.default_rng(1)
    truth = np.array([0.5, -0.3, 0.2])
    features = random.standard_normal((20000, truth.size))
    counts = random.poisson(np.exp(features @ truth))

    def poisson(x: Vector, rows: NDArray[np.int64]) -> tuple[float, Vector]:
        score = features[rows] @ x
        rate = np.exp(score)
        return float(np.mean(rate - counts[rows] * score)), (rate - counts[rows]) @ features[rows] / rows.size

    x = minimize(library, world, poisson, np.zeros(truth.size), rows=counts.size, batch=100, epochs=5,
                 optimizer="sgd", lr=0.1)
    if rank.value == 0:
        print("fitted", *np.round(x, 3), "true", *truth)
    library.MPI_Finalize()


if __name__ == "__main__":
    main()
