"""pandas frames as the program's tables, with categories and missing cells."""

import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Optional

import numpy as np

from ._arrays import Rows
from ._library import Array
from .errors import InputError

FindInput = Callable[[str, Optional[str]], int]
EncodeDates = Callable[[str, list[str], int], Array]

# The table reader decides which columns hold identifiers. These names are the ones worth asking it about.
IDENTIFIER = re.compile(r"(?i:(.*[_ .-]|[ui])?id|(user|item|movie|customer)(id)?|(product|store|book)id)"
                        r"|.*[a-z]I[dD]")


def is_frame(x: Any) -> bool:
    return hasattr(x, "iloc") and hasattr(x, "columns")


def column_names(frame: Any) -> list[str]:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise InputError(f"the frame has two columns named '{max(names, key=names.count)}'")
    return names


def holds_numbers(column: Any) -> bool:
    return column.dtype.kind in "biufc"


def is_plain(frame: Any) -> bool:
    """Whether an array can stand for it."""
    return all(dtype.kind in "biufc" for dtype in frame.dtypes) and not frame.isna().any(axis=None)


def has_identifiers(frame: Any) -> bool:
    """Whether whole numbers recur under a name such as user_id."""
    return any(column.dtype.kind in "iu" and IDENTIFIER.fullmatch(str(name))
               and 2 * column.nunique() <= len(frame) for name, column in frame.items())


def select(frame: Any, names: Sequence[str]) -> Any:
    """Those columns, in that order. As in a file, the letter case counts only where it has to."""
    given = list(enumerate(column_names(frame)))
    places = {name.strip().casefold(): place for place, name in given}
    places.update((name, place) for place, name in given)
    found = [places.get(name, places.get(name.casefold())) for name in names]
    if None in found:
        raise InputError(f"the frame has no column '{names[found.index(None)]}', which the model needs")
    return frame if found == list(range(len(given))) else frame.iloc[:, found]


def level_text(value: Any) -> str:
    """A missing cell turns a column of whole numbers into floats, which must not rename its levels."""
    return str(int(value) if isinstance(value, (float, np.floating)) and value.is_integer() else value)


def levels_of(column: Any) -> tuple[Array, list[str]]:
    """Each cell's place in a list of texts, whose last is that of a missing cell."""
    places, values = column.factorize()
    return places, [*map(level_text, values), ""]


def as_floats(column: Any) -> Array:
    try:
        if column.dtype.kind in "cmM":
            raise ValueError(f"its type is {column.dtype}")
        if column.dtype.kind == "O":
            return np.where(column.isna(), np.nan, column.astype(object)).astype(np.float64)
        floats: Array = column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as problem:
        raise InputError(f"the column '{column.name}' must hold real numbers: {problem}") from None
    return floats


def without_missing(column: Any, words: list[str]) -> Any:
    """The words are those of the option `missing`."""
    if not words:
        return column
    places, texts = levels_of(column)
    return column.astype(object).mask(np.isin(texts, words)[places])


def words_in(frame: Any) -> set[str]:
    columns = (frame.iloc[:, place] for place in range(frame.shape[1]))
    return {text for column in columns if not holds_numbers(column) for text in levels_of(column)[1] if text}


def cells_of(column: Any) -> list[Any]:
    if holds_numbers(column):
        floats = as_floats(column)
        return ["" if value != value else level_text(value) for value in floats.tolist()]
    places, texts = levels_of(column)
    return [texts[place] for place in places]


def write_table(path: Path, frame: Any, more: dict[str, list[Any]]) -> None:
    """With further columns at its right."""
    columns = [cells_of(frame.iloc[:, place]) for place in range(frame.shape[1])]
    with open(path, "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, quoting=csv.QUOTE_ALL)
        table.writerow([*column_names(frame), *more])
        table.writerows(zip(*columns, *more.values()))


def column_entries(cells: Any, column: dict[str, Any], missing: list[str], find_input: FindInput,
                   encode_dates: EncodeDates) -> list[tuple[Any, Any]]:
    """Pairs of inputs and their values, each for all rows or one for each row. An input of -1 is none."""
    name = column["name"]
    if column["role"] == "category":
        places, texts = levels_of(cells)
        return [(np.array([find_input(name, text) for text in texts])[places], 1)]
    if column["role"] == "date":
        width = 1 + 2 * sum(column["date_features"]["harmonics"].values()) + column.get("marks_missing", 0)
        values = encode_dates(name, cells_of(cells), width)
        return [(find_input(name, None) + place, values[:, place]) for place in range(width)]
    if column["role"] != "number":
        raise InputError(f"a frame cannot give the {column['role']} column '{name}'; "
                         "write it to a file for easgd predict")
    floats = as_floats(without_missing(cells, missing))
    gaps = np.isnan(floats)
    number = (find_input(name, None), np.where(gaps, column["fill"], floats))
    return [number, (find_input(name, ""), gaps)] if column.get("marks_missing") else [number]


def as_inputs(frame: Any, table: dict[str, Any], width: int, find_input: FindInput,
              encode_dates: EncodeDates) -> Rows:
    """The rows of a model that was trained on a table, whose schema that is. They are sparse, since a
    category sets at most one of its inputs."""
    features = [column for column in table["columns"] if column["role"] != "label"]
    if not table["header"] or all(isinstance(name, int) for name in frame.columns):
        for candidate in (table["columns"], features):
            if len(candidate) == frame.shape[1]:
                frame = frame.set_axis([column["name"] for column in candidate], axis=1)
    used = [column for column in features if column["role"] not in ("weight", "dropped")]
    frame = select(frame, [column["name"] for column in used])
    entries = [entry for place, column in enumerate(used) for entry in
               column_entries(frame.iloc[:, place], column, table["missing"], find_input, encode_dates)]
    values, inputs = np.empty((len(frame), len(entries))), np.empty((len(frame), len(entries)), np.int32)
    for place, entry in enumerate(entries):
        inputs[:, place], values[:, place] = entry
    known = inputs >= 0
    starts = np.concatenate([[0], known.sum(axis=1).cumsum()]).astype(np.int64)
    return Rows((len(frame), width), values[known], starts, inputs[known])
