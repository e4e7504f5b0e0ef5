"""Gives arrays and frames to the library's training."""

import os
import tempfile
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import numpy as np

from . import _frames
from ._arrays import as_data
from ._job import Job
from ._library import Array, c_texts
from ._signals import StopOnSignals
from .errors import InputError

TABLE_OPTIONS = ("categorical", "numeric", "date", "ignore", "missing", "not_missing")
MISSING_WORDS = {"", "na", "n/a", "nan", "-nan", "?", "null", "#n/a", "<na>"}


@dataclass
class Examples:
    x: Any  # Rows, or a frame that is to be a table
    y: Array  # targets, or places in class_names
    weights: Optional[Array] = None
    class_names: Optional[list[str]] = None
    target_names: Optional[list[str]] = None

    def weigh(self, weights: Array) -> None:
        if self.class_names and len(np.unique(self.y[weights != 0])) == 1:
            raise InputError("sample_weight is zero for all but one class")
        self.weights = weights

    def label_columns(self) -> list[tuple[str, list[Any]]]:
        cells = self.y.reshape(len(self.y), -1).T.tolist()
        if self.class_names:
            cells = [[self.class_names[int(place)] for place in cells[0]]]
        usual = [f"y{k + 1}" for k in range(len(cells))] if len(cells) > 1 else ["y"]
        return list(zip(self.target_names or usual, cells))


def class_names(classes: Array) -> list[str]:
    """Names that the library keeps apart and in this order. It merges spellings, takes some words for missing
    labels and sorts numbers by value, so where that would matter the names get their places in front."""
    names = [_frames.level_text(each) for each in classes.tolist()]
    plain = [unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".") for name in names]
    try:
        keys: list[Any] = [float(name) for name in names]
        readable = all(abs(key) < 2 ** 53 for key in keys)
    except ValueError:
        keys = [name.encode() for name in names]
        readable = not any(word in MISSING_WORDS or word[0] in "+-.0123456789" for word in plain)
    distinct = len(set(plain)) == len(names) and all(name == name.strip() for name in names)
    if readable and distinct and all(first < second for first, second in zip(keys, keys[1:])):
        return names
    return [f"[{place:0{len(str(len(names)))}}] {name}".strip() for place, name in enumerate(names)]


def needs_table(x: Any, options: Mapping[str, Any]) -> bool:
    asked = options.get("model") == "factors" or any(options.get(name) is not None for name in TABLE_OPTIONS)
    return _frames.is_frame(x) and (asked or not _frames.is_plain(x) or _frames.has_identifiers(x))


def train_on_arrays(job: Job, parts: list[Examples]) -> None:
    """The second part, if there is one, is for validation."""
    data = [as_data(part.x, part.y, part.weights, part.class_names, part.target_names) for part in parts]
    with StopOnSignals():
        job.check(job.library.easgd_train(job.handle, data[0], data[1] if data[1:] else None))


def train_on_tables(job: Job, parts: list[Examples], options: Mapping[str, Any]) -> None:
    """The same through files, whose reader decides on categories and missing cells."""
    first = parts[0]
    names = _frames.column_names(first.x)
    taken = {name.casefold() for name in names}

    def unused(name: str) -> str:
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        return name

    targets, weights = [unused(name) for name, _ in first.label_columns()], unused("sample_weight")
    decided = [name for key in ("numeric", "ignore", "categorical", "date")
               for name in as_list(options.get(key))]
    # A frame marks its missing cells itself, so a word such as NA in it is a category.
    words = _frames.words_in(first.x) - set(map(str, as_list(options.get("missing"))))
    job.set({"not_missing": sorted(word for word in words if word.casefold() in MISSING_WORDS),
             "header": True, "decimal": "point", "target": targets,
             "weights": None if first.weights is None else weights,
             "categorical": [name for name, dtype in zip(names, first.x.dtypes)
                             if dtype.name == "category" and name not in decided]})
    # Ranks on other hosts see the working folder, but not rank 0's temporary one.
    with tempfile.TemporaryDirectory(prefix="easgd-", dir="." if job.ranks > 1 else None) as folder:
        files = ["X.csv", "validation.csv"][:len(parts)]
        for file, part in zip(files, parts if job.rank == 0 else []):
            more = {} if part.weights is None else {weights: part.weights.tolist()}
            more.update((name, cells) for name, (_, cells) in zip(targets, part.label_columns()))
            _frames.write_table(Path(folder, file), part.x, more)
        shared = os.fsdecode(job.share(0, os.fsencode(os.path.abspath(folder))))
        paths = [os.path.join(shared, file) for file in files]
        job.set({"validate": paths[1:]})
        with StopOnSignals():
            job.check(job.library.easgd_train_files(job.handle, 1, c_texts(paths[:1])))


def as_list(value: Any) -> list[Any]:
    return [] if value is None else list(value) if isinstance(value, (list, tuple)) else [value]
