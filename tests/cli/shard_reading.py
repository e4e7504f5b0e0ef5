"""Reads back what `easgd import` wrote, with h5py alone."""

import json
from pathlib import Path

import h5py
import numpy as np
import scipy.sparse


def with_indicators(x, schema):
    """Coded rows, with a feature for each level of a category, and one for the others if it is pooled."""
    if not schema.get("coded"):
        return x
    parts, values = [], iter(x.T)
    for column in schema["table"]["columns"]:
        if column["role"] == "category":
            features = len(column["levels"]) + column.get("pooled", False)
            parts.append(np.equal.outer(next(values), np.arange(features)))
        elif column["role"] in ("number", "date"):
            cycles = 2 * sum(column["date_features"]["harmonics"].values()) if column["role"] == "date" else 0
            parts.extend(next(values) for _ in range(1 + cycles + column.get("marks_missing", False)))
    assert next(values, None) is None
    return np.column_stack(parts).astype(x.dtype)


def date_features(column, seconds):
    """By docs/dates.md. The seconds are NaN for a missing date."""
    features, days = column["date_features"], np.nan_to_num(seconds) / 86400
    reading = column["date_reading"] | features
    whole = np.floor(days)
    day = whole.astype("int64").astype("datetime64[D]")
    month = day.astype("datetime64[M]")
    length = (month + 1).astype(day.dtype) - month.astype(day.dtype)
    phases = {"year": whole / 365.2425 % 1, "month": (day - month.astype(day.dtype)) / length,
              "week": (whole + 3) % 7 / 7, "day": days - whole}
    yield np.where(np.isnan(seconds), reading["fill"], (seconds - reading["first"]) / 86400)
    for cycle, phase in phases.items():
        for k in range(1, features["harmonics"][cycle] + 1):
            yield from (wave(2 * np.pi * k * phase) * ~np.isnan(seconds) for wave in (np.sin, np.cos))


def stored_rows(file):
    """The dense rows of an open shard, with codes for categories, whether or not they are packed."""
    x, values = file["x"][:], []
    if not x.dtype.names:
        return x
    columns = {column["name"]: column for column in json.loads(file["schema"][()])["table"]["columns"]}
    for name, decimals in zip(x.dtype.names, file["x"].attrs["decimals"].tolist()):
        column, stored = columns[name], x[name]
        whole = stored.dtype.kind != "f"
        gaps = stored == np.iinfo(stored.dtype).max if whole else np.isnan(stored)
        if column["role"] == "date":
            values += date_features(column, np.where(gaps, np.nan, stored * (86400.0 if whole else 1)))
        elif column.get("marks_missing"):
            values.append(np.where(gaps, column["fill"], stored / 10.0 ** decimals))
        else:
            values.append(stored / 10.0 ** decimals)
        if column.get("marks_missing"):
            values.append(gaps)
    return np.column_stack(values)


def read_shard(path):
    """The dense x with indicators for its categories, the y or None, and the schema of one shard."""
    with h5py.File(path) as file:
        x = file["x"]
        if isinstance(x, h5py.Group):
            x = scipy.sparse.csr_matrix((x["data"][:], x["indices"][:], x["indptr"][:]), x.attrs["shape"])
            assert x.has_canonical_format
            x = x.toarray()
        else:
            x = stored_rows(file)
        schema = json.loads(file["schema"][()])
        return with_indicators(x, schema), file["y"][:] if "y" in file else None, schema


def read_shards(folder):
    xs, ys, schemas = zip(*map(read_shard, sorted(Path(folder).iterdir())))
    return np.concatenate(xs), None if ys[0] is None else np.concatenate(ys), schemas[0]


def imported(easgd, *arguments, **options):
    easgd.run("import", *arguments, "--out", "shards", "--force", **options)
    return read_shards("shards")


def in_order(x, y=None):
    rows = np.asarray(x, float).reshape(len(x), -1)
    rows = rows if y is None else np.column_stack([rows, y])
    return rows[np.lexsort(rows.T)]


def assert_same_rows(found, x, y=None):
    """The same rows with the same labels, exactly, in any order."""
    assert (found[1] is None) == (y is None)
    np.testing.assert_array_equal(in_order(found[0], found[1]), in_order(x, y))


def refused(easgd, *arguments, **options):
    """The message of an import that must fail, and must leave nothing behind."""
    before = set(Path().iterdir())
    message = easgd.refusal("import", *arguments, "--out", "never", **options)
    assert set(Path().iterdir()) == before
    return message
