"""Seeded round trips through HDF5, NumPy, IDX, LIBSVM and Matrix Market, and the files that are refused."""

import gzip
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from shard_reading import assert_same_rows, imported, refused

TYPES = ["u1", "i1", "<u2", ">i2", "<i4", ">u4", "<i8", ">u8", "<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "?"]


def sample(dtype="f8", shape=(23, 2, 3)):
    random = np.random.default_rng(1)
    x = random.uniform(0 if np.dtype(dtype).kind == "u" else -100, 100, shape)
    return (x > 0 if dtype == "?" else x).astype(dtype), random.integers(0, 3, shape[0])


def write_hdf5(path, options=None, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, **(options or {}))
    return path


def write_csr(path, data, indices, indptr, shape, **attributes):
    with h5py.File(path, "w") as file:
        file["x/data"], file["x/indices"], file["x/indptr"] = data, indices, indptr
        file["x"].attrs.update(shape=shape, **attributes)
    return path


def idx_bytes(array, code):
    return struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize("dtype", TYPES)
def test_every_number_type_keeps_its_values(easgd, dtype):
    x, y = sample(dtype)
    found = imported(easgd, write_hdf5("a.h5", x=x, y=y))
    assert_same_rows(found, x, y)
    assert (found[0].dtype == np.uint8) == (dtype in ("u1", "?"))
    np.save("a.npy", np.asfortranarray(x) if dtype[0] == ">" else x)
    assert_same_rows(imported(easgd, "a.npy"), x)


@pytest.mark.parametrize("options", [{"compression": "gzip", "shuffle": True}, {"compression": "lzf"},
                                     {"chunks": True, "fletcher32": True}])
def test_chunks_are_read_whole_or_in_parts(easgd, options):
    x, y = sample("<f2", (9000, 40))
    write_hdf5("a.h5", options, x=np.round(x), y=y)
    assert_same_rows(imported(easgd, "a.h5"), np.round(x), y)
    assert_same_rows(imported(easgd, "a.h5", "--memory", 1), np.round(x), y)


def test_labels_of_every_form_give_the_same_classes(easgd):
    x, y = sample()
    for form in (y[:, None], y[None, :], np.eye(3)[y], y.astype("f4")):
        assert_same_rows(imported(easgd, write_hdf5("a.h5", x=x, y=form)), x, y)
    names = np.array(["ant", "bee", "\u00e9lan \U0001f98c"])
    np.save("x.npy", x)
    np.save("y.npy", names[y])
    Path("names.txt").write_text("\n".join(["kind", *names[y]]), encoding="utf-8")
    write_hdf5("fixed.h5", x=x, y=np.char.encode(names[y], "utf-8"))
    write_hdf5("variable.h5", x=x, y=np.array(names[y].tolist(), dtype=h5py.string_dtype()))
    for arguments in (["fixed.h5"], ["variable.h5"], ["x.npy"], ["y.npy", "x.npy"],
                      ["x.npy", "--labels", "names.txt"]):
        found = imported(easgd, *arguments)
        assert_same_rows(found, x, y)
        assert found[2]["classes"] == names.tolist()


def test_true_and_false_are_classes_in_every_format(easgd):
    Path("a.csv").write_text("x,y\n1,True\n2,False\n3,True\n")
    Path("a.svm").write_text("True 1:1\nFalse 1:2\nTrue 1:3\n")
    write_hdf5("a.h5", x=[[1], [2], [3]], y=[b"True", b"False", b"True"])
    easgd.run("import", "a.csv", "--out", "first")
    for data in ("a.csv", "a.svm", "a.h5", "first"):
        found = imported(easgd, data)
        assert_same_rows(found, [1, 2, 3], [1, 0, 1])
        assert found[2]["classes"] == ["False", "True"]


def test_shards_may_differ_in_type_and_layout(easgd):
    x, y = sample("u1", (30, 4))
    Path("parts").mkdir()
    Path("parts/README.md").write_text("Three shards.")
    write_hdf5("parts/1.h5", x=x[:10], y=y[:10])
    write_hdf5("parts/2.h5", x=x[10:20].astype(">f8"), y=y[10:20].astype("f4"))
    sparse = scipy.sparse.csr_matrix(x[20:])
    with h5py.File(write_csr("parts/3.h5", sparse.data, sparse.indices, sparse.indptr, (10, 4)), "a") as file:
        file["y"] = y[20:]
    assert_same_rows(imported(easgd, "parts"), x, y)


def test_the_only_matrix_with_a_vector_beside_it_is_found(easgd):
    x, y = sample()
    write_hdf5("a.h5", **{"set/pixels": x, "set/kind": y, "weights": np.ones((5, 5)), "mean": np.ones(6)})
    assert_same_rows(imported(easgd, "a.h5", "--y", "set/kind"), x, y)
    assert "name them with --y" in easgd.refusal("train", "a.h5")
    write_hdf5("b.h5", first=x, second=x)
    assert "/first (23 x 6), /second (23 x 6)" in refused(easgd, "b.h5")
    assert [item["name"] for item in easgd.json("show", "b.h5")["datasets"]] == ["/first", "/second"]
    assert "--ignore picks a column of a table" in refused(easgd, "a.h5", "--ignore", 1)
    assert "nothing is at --x third" in refused(easgd, "b.h5", "--x", "third")


def test_matlab_arrays_are_transposed_behind_a_user_block(easgd):
    x, y = sample(shape=(700, 2, 3))
    for options in ({}, {"compression": "gzip"}):
        with h5py.File("a.mat", "w", userblock_size=512) as file:
            for name, values in (("X", x), ("y", y[:, None])):
                dataset = file.create_dataset(name, data=values.T, **options)
                dataset.attrs["MATLAB_class"] = np.bytes_("double")
        assert_same_rows(imported(easgd, "a.mat", "--memory", 1), x, y)


def test_an_external_link_is_followed(easgd):
    x, y = sample()
    write_hdf5("far.h5", values=x)
    with h5py.File(write_hdf5("near.h5", y=y, padding=np.zeros(9999)), "a") as file:
        file["x"] = h5py.ExternalLink("far.h5", "values")
    assert_same_rows(imported(easgd, "near.h5"), x, y)


def test_no_other_values_stand_in_for_those_that_cannot_be_read(easgd):
    x, y = sample()
    with h5py.File(write_hdf5("link.h5", y=y), "a") as file:
        file["x"] = h5py.ExternalLink("far.h5", "values")
    assert "/x is damaged, a link to nothing, or too new" in refused(easgd, "link.h5")
    Path("set").mkdir()
    with h5py.File(write_hdf5("set/virtual.h5", y=y), "a") as file:
        layout = h5py.VirtualLayout(x.shape, x.dtype)
        layout[:] = h5py.VirtualSource("far.h5", "values", x.shape)
        file.create_virtual_dataset("x", layout)
    assert "from far.h5, which is missing" in refused(easgd, "set/virtual.h5")
    write_hdf5("set/far.h5", values=x)
    assert_same_rows(imported(easgd, "set/virtual.h5"), x, y)
    assert "no labels" in easgd.refusal("train", write_hdf5("alone.h5", y=y))
    with h5py.File(write_hdf5("frame.h5", **{"df/block0_values": x, "df/axis1": np.arange(23)}), "a") as file:
        file["df"].attrs["pandas_type"] = "frame"
    assert "/df (a pandas table" in refused(easgd, "frame.h5")


def test_a_second_array_of_another_shape_is_the_labels(easgd):
    x, y = sample()
    np.save("rows.npy", x)
    for form in (np.eye(3)[y], y[None, :]):
        np.save("kinds.npy", form)
        assert_same_rows(imported(easgd, "rows.npy", "kinds.npy"), x, y)


def test_unsigned_matrix_market(easgd):
    Path("a.mtx").write_text("%%MatrixMarket matrix coordinate unsigned-integer general\n1 2 1\n1 2 7\n")
    assert_same_rows(imported(easgd, "a.mtx"), [[0, 7]])


def test_csr_rows_are_sorted_and_summed(easgd):
    write_csr("a.h5", [1.0, 2, 3, 4], [2, 0, 2, 1], [0, 3, 3, 4], (3, 4))
    assert_same_rows(imported(easgd, "a.h5"), [[2, 0, 4, 0], [0, 0, 0, 0], [0, 4, 0, 0]])


def test_bad_hdf5_is_refused_by_its_cause(easgd):
    x, y = sample(shape=(23, 6))
    assert "23 rows, but /y has 22" in refused(easgd, write_hdf5("a.h5", x=x, y=y[1:]))
    assert "transposing" in refused(easgd, write_hdf5("a.h5", x=x.T, y=y))
    assert "not one-hot" in refused(easgd, write_hdf5("a.h5", x=x, y=x[:, :2]), "--label-kind", "classes")
    assert "/y[0]: the label is NaN" in refused(easgd, write_hdf5("a.h5", x=x, y=y * np.nan))
    assert "complex" in refused(easgd, write_hdf5("a.h5", x=x * 1j))
    assert "empty" in refused(easgd, write_hdf5("a.h5", x=x[:0]))
    assert "but another file has 6" in refused(easgd, write_hdf5("a.h5", x=x), write_hdf5("b.h5", x=x[:, 1:]))
    Path("cut.h5").write_bytes(Path("a.h5").read_bytes()[:-100])
    assert "truncated" in refused(easgd, "cut.h5")
    x[17, 3] = np.nan
    assert "/x[17, 3] is NaN" in refused(easgd, write_hdf5("a.h5", x=x), ranks=2)
    assert "outside the 2 columns" in refused(easgd, write_csr("a.h5", [1.0], [2], [0, 1], (1, 2)))
    assert "must rise" in refused(easgd, write_csr("a.h5", [1.0], [0], [0, 1, 0], (2, 2)))
    assert "tocsr" in refused(easgd, write_csr("a.h5", [1.0], [0], [0, 1], (1, 1), format="csc"))
    with h5py.File(write_hdf5("a.h5", x=x), "a") as file:
        file.attrs["shard_version"] = 99
    assert "shard of format 99" in refused(easgd, "a.h5")


def test_idx_files_are_paired_however_they_are_given(easgd):
    x, y = sample("u1")
    Path("set").mkdir()
    images, labels = Path("set/train-images-idx3-ubyte.gz"), Path("set/train-labels-idx1-ubyte.gz")
    images.write_bytes(gzip.compress(idx_bytes(x, 8)))
    labels.write_bytes(gzip.compress(idx_bytes(y.astype("u1"), 8)))
    Path("pictures").write_bytes(idx_bytes(x.astype(">f4"), 13))
    for arguments in ([images], [images, labels], [labels, images], ["set"], ["pictures", labels],
                      ["pictures", "--labels", labels], ["pictures", "--y", labels]):
        assert_same_rows(imported(easgd, *arguments), x, y)
    assert_same_rows(imported(easgd, images, labels, ranks=3), x, y)
    Path("set/t10k-images-idx3-ubyte").write_bytes(idx_bytes(x[:5], 8))
    assert "should not be mixed" in refused(easgd, "set")
    assert "5 rows, but" in refused(easgd, "set/t10k-images-idx3-ubyte", labels)


@pytest.mark.parametrize("base, ending", [(0, "\n"), (1, "\r\n"), (1, "\r")])
def test_libsvm_round_trip(easgd, base, ending):
    random = np.random.default_rng(base)
    x, y, lines = np.zeros((300, 40)), random.choice([-1, 1], 300), ["# a comment", ""]
    for row, label in zip(x, y):
        columns = random.integers(0, 40, random.integers(0, 12))
        values = random.normal(size=len(columns)) * 10.0 ** random.integers(-30, 30)
        np.add.at(row, columns, values)
        pairs = "".join(f" {column + base}:{float(value)!r}" for column, value in zip(columns, values))
        lines.append(f"{label:+d}{random.choice(['', ' qid:4'])}{pairs}{random.choice(['', ' ', ' # 1:2'])}")
    Path("a.gz").write_bytes(gzip.compress(ending.join(lines).encode()))
    found = imported(easgd, "a.gz", "--memory", 1)
    assert_same_rows(found, x, y)
    assert found[2]["index_base"] == base


def test_the_index_base_is_decided_once(easgd):
    Path("zero").write_text("1 0:1 3:1\n0 1:1\n")
    Path("one").write_text("1 1:5 9:1\n")
    assert_same_rows(imported(easgd, "one", "--like", "zero"), [[0, 5, 0, 0]], [1])
    assert "zero:1: there is a feature index 0" in refused(easgd, "zero", "--like", "one")


@pytest.mark.parametrize("kind", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("field", ["real", "integer", "pattern", "array"])
def test_matrix_market_round_trip(easgd, kind, field):
    x = scipy.sparse.random(70, 70, 0.2, random_state=1).toarray()
    x = {"integer": np.round(x * 9), "pattern": np.triu(x > 0, 1) * 1.0}.get(field, x)
    x = {"general": x[:, :9], "symmetric": x + x.T, "skew-symmetric": x.T - x}[kind]
    scipy.io.mmwrite("a.mtx", x if field == "array" else scipy.sparse.coo_matrix(x), symmetry=kind,
                     field="real" if field == "array" else field, precision=17)
    assert_same_rows(imported(easgd, "a.mtx", "--memory", 1), x)


MARKET = b"%%MatrixMarket matrix coordinate real general\n"
BAD_FILES = [
    (b"", "is empty"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
    ("a,b\n1,2\n".encode("utf-16"), "UTF-16"),
    (b"PK\3\4" + bytes(30), "zip archive"),
    (b"[[1,2],[3,4]]", "is JSON"),
    (b'[\n  {\n    "a": 1\n  }\n]', "is JSON; write"),
    (b"\x80\x05\x95" + bytes(30), "pickle"),
    (bytes(range(9)) * 9, "neither UTF-8 text nor"),
    (gzip.compress(b"1 1:1\n" * 999)[:-9], "truncated gzip"),
    (gzip.compress(b"1,2\n" * (1 << 17))[:-8], "a truncated gzip"),
    (gzip.compress(b"1,2\n" * 999)[:-8] + bytes(8), "damaged gzip"),
    (idx_bytes(np.ones((3, 3), "u1"), 8)[:-1], "truncated"),
    (b"\x93NUMPY\1\0\x39\0{'descr': '<f8', 'fortran_order': False, 'shape': (9, 9)}", "truncated"),
    (b"\x93NUMPY\1\0\x38\0{'descr': '|O', 'fortran_order': False, 'shape': (9, 9)}", "astype"),
    (b"1 1:1\n\n1 2:x\n", "bad:3: '2:x'"),
    (b"1 1:1\n1 2:1 3:\n", "bad:2: '3:'"),
    (b"1 1:1\n1 2:nan\n", "bad:2: '2:nan'"),
    (b"1 1:1\n1 -2:1\n", "bad:2: '-2:1'"),
    (b"1 1:1\n2:1\n", "bad:2: the label"),
    (b"1,2 1:1\n3 1:1\n", "bad:2: '3' is a list of 1, but other rows have 2"),
    (b"1 1:1 4000000000:1\n", "beyond the limit of 268435456"),
    (MARKET + b"2 2 2\n1 1 1\n", "truncated"),
    (MARKET + b"2 2 1\n1 1 1\n2 2 1\n", "bad:4: there are more entries"),
    (MARKET + b"2 2 1\n0 1 1\n", "bad:3: the entry (0, 1) is outside"),
    (MARKET + b"2 2 1\n1 1 one\n", "bad:3: '1 1 one'"),
    (MARKET + b"2 999999999999 1\n1 1 1\n", "limits"),
    (MARKET.replace(b"real", b"complex") + b"1 1 1\n1 1 1 1\n", "complex"),
    (MARKET.replace(b"general", b"symmetric") + b"2 2 2\n1 2 1\n2 1 1\n", "both sides"),
]


@pytest.mark.parametrize("content, cause", BAD_FILES, ids=[cause for _, cause in BAD_FILES])
def test_a_bad_file_is_refused_by_its_cause(easgd, content, cause):
    Path("bad").write_bytes(content)
    assert cause in refused(easgd, "bad")
