"""Trained models. They need no MPI."""

import json
import os
import tempfile
import weakref
from collections.abc import Callable
from ctypes import byref, c_char_p, c_void_p
from functools import cached_property
from pathlib import Path
from typing import Any, Optional, TypeVar

import numpy as np

from . import _frames
from ._arrays import Rows, address, as_rows
from ._library import Array, PathLike, StoredArray, c_text, check_model_status, models
from .errors import InputError
from .run import Run, read_run

Read = TypeVar("Read")


class Model:
    """The model of a run of `easgd train`. Any number of threads may predict with it, and it can be pickled.

    Rows are an array, a SciPy sparse matrix or a pandas frame, in your own units.
    """

    def __init__(self, path: PathLike) -> None:
        library, handle = models(), c_void_p()
        check_model_status(library.easgd_model_load(c_text(path), byref(handle)))
        self._open_handle = handle
        self._free = weakref.finalize(self, library.easgd_model_free, handle)
        self._free.atexit = False  # another thread may still be predicting
        self._file = Path(path).read_bytes()
        self.description: dict[str, Any] = json.loads(library.easgd_model_description(handle))
        self.inputs: int = library.easgd_model_inputs(handle)
        self.outputs: int = library.easgd_model_outputs(handle)
        self.output_names: list[str] = [library.easgd_model_output_name(handle, output).decode()
                                        for output in range(self.outputs)]
        self.classes = class_labels(self.description["schema"])

    @property
    def _handle(self) -> c_void_p:
        if not self._free.alive:
            raise InputError("the model is closed")
        return self._open_handle

    @property
    def input_names(self) -> list[str]:
        """The columns that an array must have: for a table, "age", "age is missing", "island=Biscoe"."""
        return [models().easgd_model_input_name(self._handle, place).decode() for place in range(self.inputs)]

    def array(self, name: str) -> Array:
        """A copy of one that the description names, such as "dense1.weights"; or of "shift" or "factor"."""
        stored = StoredArray()
        check_model_status(models().easgd_model_array(self._handle, c_text(name), byref(stored)))
        return stored.copy()

    def predict(self, x: Any) -> Array:
        """Each row's most probable class, or its target. Several targets give rows x targets."""
        if self.classes is not None:
            labels: Array = self.classes[self.class_places(x)]
            return labels
        outputs = self._outputs(x)
        return outputs[:, 0] if self.outputs == 1 else outputs

    def predict_proba(self, x: Any) -> Array:
        """Rows x classes, in the order of `classes`."""
        if self.classes is None:
            raise InputError("the model predicts numbers, not classes, so it has no probabilities")
        return self._outputs(x)

    def class_places(self, x: Any) -> Array:
        """The place in `classes` of each row's most probable class."""
        rows = self._rows(x)
        places = np.empty(rows.shape[0], np.int64)
        self._compute(rows, None, places)
        return places

    def encode(self, x: Any) -> Array:
        """The rows as the ONNX model takes them: dense, and with codes if its schema is `coded`."""
        rows = self._rows(x)
        encoded = np.empty((rows.shape[0], self.description["inputs"]))
        check_model_status(models().easgd_model_encode(self._handle, rows.matrix(), address(encoded)))
        return encoded

    @cached_property
    def run(self) -> Run:
        """The run that trained it."""
        return through_file(read_run, self._file)

    def to_onnx(self, path: PathLike, dtype: Any = None) -> None:
        """Writes the model with its scaling, for inputs of float32 or float64: by default its own type."""
        from ._onnx import export
        write_whole(path, export(self.description, self.array, dtype))

    def save(self, path: PathLike) -> None:
        """Writes its run file, for `load`, the program, C and Fortran."""
        write_whole(path, self._file)

    def close(self) -> None:
        """Frees it now, and not with its last reference. No thread may be predicting."""
        self._free()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return model_from_bytes, (self._file,)

    def __repr__(self) -> str:
        return f"<easgd.Model {self.description['name']}, {self.inputs} inputs, {self.outputs} outputs>"

    def _find_input(self, column: str, level: Optional[str]) -> int:
        text = None if level is None else c_text(level)
        return int(models().easgd_model_find_input(self._handle, c_text(column), text))

    def _encode_dates(self, column: str, texts: list[str], width: int) -> Array:
        inputs, dates = np.empty((len(texts), width)), (c_char_p * len(texts))(*map(c_text, texts))
        check_model_status(models().easgd_model_encode_dates(self._handle, c_text(column), len(texts), dates,
                                                             address(inputs), width))
        return inputs

    def _rows(self, x: Any) -> Rows:
        schema = self.description["schema"]
        if _frames.is_frame(x) and "table" in schema:
            return _frames.as_inputs(x, schema["table"], self.inputs, self._find_input, self._encode_dates)
        rows = x if isinstance(x, Rows) else as_rows(x, "x")
        given, trained = ([size for size in sizes if size != 1]
                          for sizes in (rows.shape[1:], schema.get("axes", [])))
        if len(given) > 1 and len(trained) > 1 and given != trained:
            raise InputError(f"a row of x has the shape {given}, but the model was trained on {trained}")
        return rows

    def _compute(self, rows: Rows, outputs: Optional[Array], places: Optional[Array]) -> None:
        check_model_status(models().easgd_model_predict_matrix(self._handle, rows.matrix(), address(outputs),
                                                               address(places)))

    def _outputs(self, x: Any) -> Array:
        rows = self._rows(x)
        outputs = np.empty((rows.shape[0], self.outputs))
        self._compute(rows, outputs, None)
        return outputs


def class_labels(schema: dict[str, Any]) -> Optional[Array]:
    if not schema.get("classes"):
        return None
    names = np.array(schema["classes"])
    if not schema["numeric_classes"]:
        return names
    values = names.astype(np.float64)
    return values.astype(np.int64) if all(value.is_integer() for value in values) else values


def write_whole(path: PathLike, contents: bytes) -> None:
    """A failure leaves what was at the path."""
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=target.name + ".") as folder:
        Path(folder, "partial").write_bytes(contents)
        os.replace(Path(folder, "partial"), target)


def through_file(read: Callable[[str], Read], contents: bytes) -> Read:
    with tempfile.NamedTemporaryFile(suffix=".h5") as file:
        file.write(contents)
        file.flush()
        return read(file.name)


def model_from_bytes(contents: bytes) -> Model:
    return through_file(Model, contents)


def load(path: PathLike) -> Model:
    """The model of a run file, which is not needed afterwards."""
    return Model(path)
