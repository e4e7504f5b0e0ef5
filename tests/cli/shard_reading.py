"""Reads back what `easgd import` wrote, with h5py alone."""

import json
from pathlib import Path

import h5py
import numpy as np
import scipy.sparse


def read_shard(path):
    """The dense x, the y or None, and the schema of one shard."""
    with h5py.File(path) as file:
        x = file["x"]
        if isinstance(x, h5py.Group):
            x = scipy.sparse.csr_matrix((x["data"][:], x["indices"][:], x["indptr"][:]), x.attrs["shape"])
            assert x.has_canonical_format
            x = x.toarray()
        return x[:], file["y"][:] if "y" in file else None, json.loads(file["schema"][()])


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
