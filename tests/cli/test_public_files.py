"""Public files, each compared with what Python's own readers make of it."""

import csv

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from shard_reading import assert_same_rows, imported, refused


def test_libsvm(easgd, public_data):
    for path in (public_data / "libsvm").iterdir():
        lines = [words for line in path.read_text().splitlines() if (words := line.split("#")[0].split())]
        entries = [(i, int(pair.split(":")[0]) - 1, float(pair.split(":")[1]))
                   for i, words in enumerate(lines) for pair in words[1:] if not pair.startswith("qid")]
        rows, columns, values = zip(*entries)
        x, y, _ = imported(easgd, path)
        expected = scipy.sparse.coo_matrix((values, (rows, columns))).toarray()
        used = expected.any(axis=0)
        assert x.shape == expected.shape and not x[:, ~used].any()
        assert_same_rows((x[:, used], y), expected[:, used], [float(words[0]) for words in lines])


def test_matrix_market(easgd, public_data):
    for path in (public_data / "mtx").iterdir():
        if path.name != "young1c.mtx":
            assert_same_rows(imported(easgd, path), scipy.sparse.coo_matrix(scipy.io.mmread(path)).toarray())


@pytest.mark.parametrize("name, target, dropped", [
    ("winequality-red", "quality", []),
    ("california_housing", "median_house_value", []),
    ("titanic_train", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"]),
    ("titanic_test", "Pclass", ["PassengerId", "Name", "Ticket", "Cabin"]),
    ("penguins", "year", []),
    ("oecd_bli_2015", "Value", ["Reference Period Code", "Reference Period"]),
])
def test_tables(easgd, public_data, name, target, dropped):
    path = public_data / "csv" / f"{name}.csv"
    with open(path, newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file, delimiter=";" if "wine" in name else ",")
    cells = {key: ["" if row[j] == "NA" else row[j] for row in rows] for j, key in enumerate(header)}
    found = imported(easgd, path, "--target", target)
    features = []
    for column in found[2]["table"]["columns"]:
        values = cells[column["name"]]
        assert (column["role"] == "dropped") == (column["name"] in dropped)
        if column["role"] == "number":
            assert column["fill"] == pytest.approx(np.mean([float(value) for value in values if value]))
            features.append([float(value or column["fill"]) for value in values])
            features += [[not value for value in values]] * ("" in values)
        elif column["role"] == "category":
            features += [[value == level for value in values] for level in sorted(set(values))]
    assert_same_rows(found, np.transpose(features), np.array(cells[target], float))


@pytest.mark.parametrize("name, datasets", [
    ("h5py_lzf_gzip.hdf5", ["float/float32", "float/float64lzf", "int/int8lzf", "int/int16", "int/int32lzf"]),
    ("pytables_f64be.h5", ["TestArray"]),
    ("pytables_float.h5", ["float16", "float32", "float64", "longdouble", "quadprecision"]),
    ("matlab73_partial.mat", ["var1", "var2"]),
    ("matlab73_array.mat", ["a2x2", "a2x2x2", "a1x2"]),
    ("anndata_v0.7.8.h5ad", ["X", "raw/X", "layers/array"]),
    ("scanpy_pbmc68k_reduced.h5ad", ["X", "raw/X"]),
])
def test_hdf5(easgd, public_data, name, datasets):
    path = public_data / "hdf5" / name
    with h5py.File(path) as file:
        for key in datasets:
            item = file["float64" if key == "quadprecision" else key]
            if isinstance(item, h5py.Group):
                parts = (item["data"][:], item["indices"][:], item["indptr"][:])
                item = scipy.sparse.csr_matrix(parts, item.attrs["shape"]).toarray()
            x = imported(easgd, path, "--x", key)[0]
            assert_same_rows((x, None), item[:].T if name.endswith(".mat") else item[:])


def test_hdf5_labels(easgd, public_data):
    folder = public_data / "hdf5"
    found = imported(easgd, folder / "caffe_sample_data.h5", folder / "caffe_sample_data_2_gzip.h5")
    assert_same_rows(found, np.arange(4800).reshape(20, 240), [*range(1, 11)] * 2)
    for name, key, codes, categories in [
        ("scanpy_pbmc68k_reduced.h5ad", "obs/bulk_labels", "obs/bulk_labels/codes",
         "obs/bulk_labels/categories"),
        ("anndata_v0.7.8.h5ad", "obs/obs_cat", "obs/obs_cat", "obs/__categories/obs_cat"),
    ]:
        _, y, schema = imported(easgd, folder / name, "--y", key)
        with h5py.File(folder / name) as file:
            expected = file[categories].asstr()[:][file[codes][:]]
        assert sorted(np.array(schema["classes"])[y]) == sorted(expected)


@pytest.mark.parametrize("name, options, cause", [
    ("mtx/young1c.mtx", [], "complex"),
    ("hdf5/matlab_v7_not_hdf5.mat", [], "save -v7.3"),
    ("hdf5/matlab73_sparse.mat", ["--x", "sparse_random"], "sparse MATLAB matrix"),
    ("hdf5/matlab73_array.mat", ["--x", "empty"], "empty"),
    ("hdf5/anndata_v0.11.4.h5ad", [], "/obs/_index"),
])
def test_refusals(easgd, public_data, name, options, cause):
    assert cause in refused(easgd, public_data / name, *options)


def test_a_missing_filter_is_named(easgd, public_data, monkeypatch):
    monkeypatch.setenv("HDF5_PLUGIN_PRELOAD", "::")
    assert "Blosc" in refused(easgd, public_data / "hdf5/pytables_blosc.h5", "--x", "i4")
