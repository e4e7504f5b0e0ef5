"""Arrays and sparse matrices, in the layouts that the library reads."""

import math
from dataclasses import dataclass
from typing import Any, Optional

import numpy as np

from ._library import TYPES, Array, Data, Matrix, c_texts
from .errors import InputError


def is_sparse(x: Any) -> bool:
    return hasattr(x, "tocsr")


def numbers(values: Any, name: str, dtype: Any = None) -> Array:
    """A contiguous array. Without a dtype, one that is of a type that the library takes is not copied."""
    if is_sparse(values):
        raise InputError(f"{name} must be dense, not a sparse matrix")
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise InputError(f"{name} has masked entries")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        if array.dtype.kind in "mMV":
            raise ValueError(f"its type is {array.dtype}")
        if dtype is None:
            narrow = np.uint8 if array.dtype == bool else np.float32 if array.itemsize <= 2 else np.float64
            dtype = array.dtype if array.dtype in TYPES else narrow
        return np.asarray(array, dtype, order="C")
    except ValueError as problem:
        raise InputError(f"{name} must hold real numbers: {problem}") from None


@dataclass
class Rows:
    """Holds the memory that its `matrix` points to."""

    shape: tuple[int, ...]
    values: Array
    starts: Optional[Array] = None  # these two for CSR
    indices: Optional[Array] = None

    @property
    def columns(self) -> int:
        return math.prod(self.shape[1:])

    def matrix(self) -> Matrix:
        return Matrix(self.shape[0], self.columns, TYPES[self.values.dtype], address(self.values),
                      address(self.starts), address(self.indices))


def address(array: Optional[Array]) -> Optional[int]:
    return None if array is None else int(array.ctypes.data)


def as_rows(x: Any, name: str) -> Rows:
    if not is_sparse(x):
        x = numbers(x, name)
    if x.ndim < 2:
        raise InputError(f"{name} must have a row for each sample, but its shape is {x.shape}. Reshape your "
                         "data with reshape(-1, 1) if it is one feature, or reshape(1, -1) if it is one row")
    if not is_sparse(x):
        return Rows(x.shape, x)
    if x.shape[1] > np.iinfo(np.int32).max:
        raise InputError(f"{name} has {x.shape[1]} columns, which is too many")
    x = x.tocsr()
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    return Rows(x.shape, numbers(x.data, name), np.ascontiguousarray(x.indptr, np.int64),
                np.ascontiguousarray(x.indices, np.int32))


def per_row(values: Any, name: str, rows: int, most_axes: int) -> Array:
    array = numbers(values, name, np.float64)
    if not 1 <= array.ndim <= most_axes or len(array) != rows or 0 in array.shape[1:]:
        raise InputError(f"{name} has the shape {array.shape}, but there are {rows} rows, and it needs "
                         f"{'a number' if most_axes == 1 else 'a number or a row of numbers'} for each")
    return array


def as_data(x: Rows, y: Array, weights: Optional[Array] = None, class_names: Optional[list[str]] = None,
            target_names: Optional[list[str]] = None) -> Data:
    data = Data(x.matrix(), address(y), math.prod(y.shape[1:]), address(weights))
    data.memory = x, y, weights
    if class_names:
        data.class_names, data.class_count = c_texts(class_names), len(class_names)
    if target_names:
        data.target_names = c_texts(target_names)
    if len(x.shape) in (3, 4):
        data.axes[:len(x.shape) - 1] = x.shape[1:]
    return data
