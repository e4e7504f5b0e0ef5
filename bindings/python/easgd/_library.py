"""easgd_model.h and easgd.h, as ctypes has them."""

import os
from ctypes import (CDLL, CFUNCTYPE, POINTER, Structure, c_char_p, c_double, c_int, c_int64, c_size_t,
                    c_void_p)
from functools import cache
from pathlib import Path
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, error_for

Array = NDArray[Any]
PathLike = Union[str, "os.PathLike[str]"]

MINIMIZE, TRAIN, SOLVE = range(3)  # easgd_job
OWN_OPTIMIZER = 1
TYPES: dict[Any, int] = {np.dtype(np.float64): 0, np.dtype(np.float32): 1, np.dtype(np.uint8): 2}


class Matrix(Structure):
    _fields_ = [("rows", c_size_t), ("columns", c_size_t), ("type", c_int), ("values", c_void_p),
                ("starts", c_void_p), ("indices", c_void_p)]


class StoredArray(Structure):
    _fields_ = [("rank", c_size_t), ("sizes", c_size_t * 4), ("values", POINTER(c_double))]

    def copy(self) -> Array:
        shape = self.sizes[:self.rank]
        if 0 in shape:
            return np.empty(shape)
        return np.ctypeslib.as_array(self.values, shape or [1]).reshape(shape).copy()


class Data(Structure):
    _fields_ = [("x", Matrix), ("y", c_void_p), ("targets", c_size_t), ("weights", c_void_p),
                ("class_names", POINTER(c_char_p)), ("class_count", c_size_t),
                ("target_names", POINTER(c_char_p)), ("axes", c_size_t * 3)]


# The library owns the next three, and they may go on beyond the fields that are read here.
class Batch(Structure):
    _fields_ = [("worker", c_int), ("workers", c_int), ("step", c_int64), ("n", c_size_t),
                ("rows", POINTER(c_int64)), ("count", c_size_t)]


class Step(Structure):
    _fields_ = [("worker", c_int), ("workers", c_int), ("step", c_int64), ("rows", POINTER(c_int64)),
                ("count", c_size_t), ("fraction", c_double), ("learning_rate", c_double)]


class Outcome(Structure):
    _fields_ = [("status", c_char_p), ("reason", c_char_p), ("run", c_char_p), ("summary", c_char_p)]


GRADIENT = CFUNCTYPE(c_int, c_void_p, POINTER(Batch), c_void_p, POINTER(c_double), c_void_p)
VALIDATION = CFUNCTYPE(c_int, c_void_p, c_size_t, c_void_p, POINTER(c_double), POINTER(c_double))
LOG = CFUNCTYPE(None, c_void_p, c_char_p)
SAVE = CFUNCTYPE(c_int, c_void_p, POINTER(c_void_p), POINTER(c_size_t))
RESTORE = CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)

# The type of the result, and then those of the arguments.
MODEL_FUNCTIONS: dict[str, list[Any]] = {
    "version": [c_char_p],
    "model_message": [c_char_p],
    "model_load": [c_int, c_char_p, POINTER(c_void_p)],
    "model_free": [None, c_void_p],
    "model_inputs": [c_size_t, c_void_p],
    "model_outputs": [c_size_t, c_void_p],
    "model_input_name": [c_char_p, c_void_p, c_size_t],
    "model_output_name": [c_char_p, c_void_p, c_size_t],
    "model_find_input": [c_int64, c_void_p, c_char_p, c_char_p],
    "model_encode_dates": [c_int, c_void_p, c_char_p, c_size_t, POINTER(c_char_p), c_void_p, c_size_t],
    "model_predict_matrix": [c_int, c_void_p, POINTER(Matrix), c_void_p, c_void_p],
    "model_encode": [c_int, c_void_p, POINTER(Matrix), c_void_p],
    "model_description": [c_char_p, c_void_p],
    "model_array": [c_int, c_void_p, c_char_p, POINTER(StoredArray)],
    "run_open": [c_int, c_char_p, POINTER(c_void_p)],
    "run_close": [None, c_void_p],
    "run_description": [c_char_p, c_void_p],
    "run_array": [c_int, c_void_p, c_char_p, POINTER(StoredArray)],
}
JOB_FUNCTIONS: dict[str, list[Any]] = {
    "create_fortran": [c_int, c_int, c_int, POINTER(c_void_p)],
    "create_alone": [c_int, c_int, POINTER(c_void_p)],
    "create_world": [c_int, c_int, POINTER(c_void_p)],
    "destroy": [None, c_void_p],
    "rank": [c_int, c_void_p],
    "ranks": [c_int, c_void_p],
    "set": [c_int, c_void_p, c_char_p, c_char_p],
    "set_log": [None, c_void_p, LOG, c_void_p],
    "set_validation": [None, c_void_p, VALIDATION, c_void_p],
    "set_bounds": [c_int, c_void_p, c_size_t, c_void_p, c_void_p],
    "set_state": [None, c_void_p, SAVE, RESTORE, c_void_p],
    "last_result": [POINTER(Outcome), c_void_p],
    "message": [c_char_p, c_void_p],
    "request_stop": [None],
    "abort": [None, c_int],
    "broadcast": [c_int, c_void_p, c_int, c_void_p, c_size_t],
    "minimize": [c_int, c_void_p, c_size_t, c_void_p, GRADIENT, c_void_p],
    "minimize_float": [c_int, c_void_p, c_size_t, c_void_p, GRADIENT, c_void_p],
    "begin": [c_int, c_void_p, c_int, c_size_t, c_void_p, c_int],
    "next": [POINTER(Step), c_void_p],
    "exchange": [c_int, c_void_p, c_double],
    "fail": [None, c_void_p, c_char_p],
    "end": [c_int, c_void_p],
    "train": [c_int, c_void_p, POINTER(Data), POINTER(Data)],
    "train_files": [c_int, c_void_p, c_size_t, POINTER(c_char_p)],
    "solve": [c_int, c_void_p, POINTER(Data), c_size_t, c_void_p],
}


def open_library(name: str, functions: dict[str, list[Any]]) -> CDLL:
    """Its symbols stay local, so that h5py and NumPy keep their own HDF5 and BLAS."""
    package = Path(__file__).parent
    try:
        # CMake writes this file: the way from the package to the libraries of the same build.
        pattern = (package / "libraries.txt").read_text().strip()
        library = CDLL(str(package / pattern.replace("NAME", name)))
    except OSError as problem:
        raise ImportError(f"easgd cannot load lib{name}: {problem}. The package is installed by pip or by "
                          "CMake, and needs the libraries that it was built with") from None
    for function, (result, *arguments) in functions.items():
        entry = getattr(library, "easgd_" + function)
        entry.restype, entry.argtypes = result, arguments
    return library


@cache
def models() -> CDLL:
    """libeasgd_model, which loads no MPI."""
    return open_library("easgd_model", MODEL_FUNCTIONS)


@cache
def jobs() -> CDLL:
    return open_library("easgd", JOB_FUNCTIONS)


def check_model_status(status: int) -> None:
    if status:
        raise error_for(status, models().easgd_model_message())


def c_text(text: PathLike) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise InputError(f"{text!r} has a null character in it")
    return encoded


def c_texts(texts: list[str]) -> Any:
    return (c_char_p * len(texts))(*map(c_text, texts))


def array_at(address: int, count: int, dtype: Any) -> Array:
    """A view of the library's memory."""
    memory = np.ctypeslib.as_ctypes_type(dtype) * count
    return np.frombuffer(memory.from_address(address), dtype)
