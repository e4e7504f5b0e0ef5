"""HDF5 files as instruments, netCDF and other languages write them: the right values, or a refusal."""

import json
import resource
from pathlib import Path

import h5py
import numpy as np
import pytest
from shard_reading import assert_same_rows, imported, refused

X = np.random.default_rng(0).normal(size=(60, 3)).round(2)
Y = X @ [1, 2, 3] + 4


def save(path="a.h5", attributes=None, **datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file[name] = values
            file[name].attrs.update((attributes or {}).get(name, {}))
    return path


def predicted(easgd, *arguments, **options):
    easgd.run("predict", "run.h5", *arguments, "--out", "p.npy", "--force", **options)
    return np.load("p.npy")


def test_datasets_stand_side_by_side(easgd):
    save(x=X[:, 0], y=X[:, 1], z=X[:, 2], heat=Y)
    notes = easgd.run("import", "a.h5", "--y", "heat", "--out", "one").stderr
    assert "the features are /x alone; /y (60), /z (60) would fit too" in notes
    assert "name them with --y" in easgd.refusal("train", "a.h5", "--x=x", "--x=y", "--x=z")
    easgd.run("train", "a.h5", "--y=heat", "--x=x", "--x=y", "--x=z", ranks=3)
    assert easgd.json("predict", "run.h5", "a.h5")["r2"] == pytest.approx(1)
    Path("a.csv").write_text("z,x,y\n" + "".join(f"{z},{x},{y}\n" for x, y, z in X))
    save("b.h5", x=X[:, 0], y=X[:, 1], z=X[:, 2])
    save("c.h5", first=X[:, :2], second=X[:, 2])
    for arguments in (["a.csv"], ["b.h5"], ["c.h5", "--x=first", "--x=second"], [save("d.h5", X=X)]):
        np.testing.assert_allclose(predicted(easgd, *arguments), Y, atol=1e-4)
    assert "the model needs /z" in easgd.refusal("predict", "run.h5", save("e.h5", x=X[:, 0], y=X[:, 1]))
    assert "/a has 60 rows, but /b has 59" in refused(easgd, save(a=X, b=Y[1:]), "--x=a", "--x=b")


@pytest.mark.parametrize("text", ["S5", h5py.string_dtype()])
def test_records_are_a_table(easgd, text):
    records = np.zeros(60, [("id", "i4"), ("a", ">f8"), ("pair", "f8", 2), ("kind", text), ("heat", "f8")])
    odd = np.arange(60) % 2
    records["id"], records["a"], records["pair"] = np.arange(60), X[:, 0], X[:, 1:]
    records["kind"], records["heat"] = np.array([b"even", b"odd"])[odd], Y + odd
    save(readings=records)
    whole = np.column_stack([X, np.eye(2)[odd]])
    for options in ([], ["--target=heat"], ["--x=readings", "--y=heat"], ["--y=readings/heat"]):
        assert_same_rows(imported(easgd, "a.h5", "--memory", 1, *options), whole, Y + odd)
    assert_same_rows(imported(easgd, "a.h5", "--x=pair", "--x=readings/heat", "--y=a"),
                     np.column_stack([X[:, 1:], Y + odd]), X[:, 0])
    assert_same_rows(imported(easgd, "a.h5", "--x=a", "--target=heat"), X[:, 0], Y + odd)
    assert imported(easgd, "a.h5", "--target=kind", "--ignore=heat")[2]["classes"] == ["even", "odd"]
    easgd.run("train", "a.h5")
    new = save("b.h5", readings=records[["kind", "pair", "a"]].astype(
        [("kind", text), ("pair", "f8", 2), ("a", "f8")]))
    np.testing.assert_allclose(predicted(easgd, new), Y + odd, atol=1e-4)


def test_packed_numbers_are_unpacked(easgd):
    def packed(path, scale, offset):
        attributes = dict(scale_factor=scale, add_offset=offset)
        x, y = (np.round((values - offset) / scale).astype("i2") for values in (X, Y))
        return save(path, {"x": attributes, "y": attributes | {"_FillValue": np.int16(-32767)}}, x=x, y=y)
    easgd.run("train", packed("a.nc", 0.01, 27.0))
    for new in (packed("b.nc", 0.001, -1.0), save(x=X)):
        np.testing.assert_allclose(predicted(easgd, new), Y, atol=1e-4)
    save(attributes={"x": {"_Unsigned": "true"}}, x=np.int8([[-1, 5]]))
    assert_same_rows(imported(easgd, "a.h5"), [[255, 5]])
    Path("old.nc").write_bytes(b"CDF\1" + bytes(60))
    assert "nccopy -k nc4 old.nc" in refused(easgd, "old.nc")


@pytest.mark.parametrize("name, mark, dtype", [("_FillValue", 9.96921e36, "f4"), ("_FillValue", np.nan, "f8"),
                                               ("missing_value", -999.9, "f4"), ("valid_max", 99, "f8")])
def test_a_fill_value_is_a_missing_cell(easgd, name, mark, dtype):
    x, y = X.astype(dtype), Y.astype(dtype)
    x[5, 1] = y[0] = mark + (name == "valid_max")
    found = imported(easgd, save(attributes={"x": {name: mark}, "y": {name: mark}}, x=x, y=y), ranks=2)
    x[5, 1] = found[2]["table"]["columns"][1]["fill"]
    assert x[5, 1] == pytest.approx(np.delete(X[:, 1], [0, 5]).mean(), abs=1e-6) and found[0].dtype == dtype
    assert_same_rows(found, np.insert(x, 2, np.arange(60) == 5, axis=1)[1:], y[1:])
    easgd.run("train", "a.h5")
    assert easgd.json("predict", "run.h5", "a.h5")["labelled_rows"] == 59


def save_virtual(sources, rows=60):
    layout = h5py.VirtualLayout((rows, 3), "f8")
    for place, path, name in sources:
        layout[place] = h5py.VirtualSource(path, name, (place.stop - place.start, 3))
    with h5py.File(save("virtual.h5", y=np.resize(Y, rows)), "a") as file:
        file.create_virtual_dataset("x", layout)
    return "virtual.h5"


def test_a_virtual_dataset_needs_its_sources(easgd):
    save_virtual([(slice(0, 60), "far.h5", "values")])
    save("far.h5", renamed=X)
    assert "from far.h5, which has no dataset values" in refused(easgd, "virtual.h5")
    save("far.h5", values=X[:50])
    assert "from far.h5, where values is too small" in refused(easgd, "virtual.h5")
    Path("far.h5").write_bytes(Path("far.h5").read_bytes()[:-100])
    assert "far.h5 is a truncated HDF5 file" in refused(easgd, "virtual.h5")
    save("far.h5", values=X[:50])
    save_virtual([(slice(0, 50), "far.h5", "values")])
    assert "never written, 10 whole rows" in easgd.run("import", "virtual.h5", "--out", "some").stderr


def test_a_virtual_dataset_may_have_more_sources_than_can_be_open(easgd):
    x = np.resize(X, (300, 3))
    save_virtual([(slice(i, i + 2), save(f"{i}.h5", v=x[i:i + 2]), "v") for i in range(0, 300, 2)], 300)
    found = imported(easgd, "virtual.h5",
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (99, 99)))
    assert_same_rows(found, x, np.resize(Y, 300))


def test_an_external_file_must_be_whole(easgd):
    X.tofile("x.raw")
    with h5py.File(save(y=Y), "a") as file:
        file.create_dataset("x", X.shape, "f8", external=[("x.raw", 0, h5py.h5f.UNLIMITED)])
    assert_same_rows(imported(easgd, "a.h5"), X, Y)
    X[:50].tofile("x.raw")
    assert "from x.raw, which is truncated" in refused(easgd, "a.h5")


@pytest.mark.parametrize("label_chunks", [(10,), (60,), None])
def test_rows_that_were_never_written_are_refused(easgd, label_chunks):
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("x", X.shape, "f8", chunks=(10, 2), compression="gzip")[:40] = X[:40]
        file.create_dataset("y", Y.shape, "f8", chunks=label_chunks)[:40] = Y[:40]
    assert "20 of the 60 rows of /x were never written" in refused(easgd, "a.h5")
    with h5py.File("a.h5", "a") as file:
        file["y"][:] = Y
    assert "parts of /x were never written" in easgd.run("import", "a.h5", "--out", "zeros").stderr


def test_coordinates_are_neither_features_nor_labels(easgd):
    with h5py.File(save(heat=X, y=np.arange(60.0), x=np.arange(3.0)), "a") as file:
        file["x"].make_scale(), file["y"].make_scale()
    save("b.h5ad", **{"X": X, "obs/_index": np.arange(60).astype("S")})
    for path in ("a.h5", "b.h5ad"):
        assert "name them with --y" in easgd.refusal("train", path)
        assert_same_rows(imported(easgd, path), X)


def test_labels_keep_their_identity(easgd):
    odd = np.arange(60) % 2
    kinds = h5py.enum_dtype({"dog": -3, "cat": 300}, ">i2")
    with h5py.File(save(x=X), "a") as file:
        file.create_dataset("y", data=np.array([300, -3])[odd], dtype=kinds)
    found = imported(easgd, "a.h5")
    assert_same_rows(found, X, odd)
    assert found[2]["classes"] == ["cat", "dog"]
    assert "too large to tell apart" in refused(easgd, save(x=X, y=2**60 + odd))


def test_a_matlab_table_is_named(easgd):
    save("a.mat", {"T": dict(MATLAB_class=np.bytes_("table"), MATLAB_object_decode=3)},
         T=np.ones((1, 6), "u4"))
    for options in ([], ["--x", "T"]):
        assert "a MATLAB table" in refused(easgd, "a.mat", *options)


def test_rows_may_run_along_the_last_axis(easgd):
    assert "--transpose" in refused(easgd, save(x=X.T, y=Y))
    easgd.run("train", "a.h5", "--transpose")
    np.save("x.npy", X.T)
    easgd.run("import", "a.h5", "--transpose", "--out", "shards.h5")
    assert easgd.json("predict", "run.h5", "shards.h5")["r2"] == pytest.approx(1)
    for arguments in (["a.h5"], ["x.npy"], [save("b.h5", x=X), "--transpose=false"]):
        np.testing.assert_allclose(predicted(easgd, *arguments), Y, atol=1e-4)
    kinds = np.arange(60) % 4
    assert_same_rows(imported(easgd, save(x=X.T, y=np.eye(4)[kinds].T), "--transpose"), X, kinds)


def test_a_shard_may_have_no_rows(easgd):
    none = save("none.h5", x=X[:0], y=Y[:0])
    assert_same_rows(imported(easgd, none, save(x=X, y=Y), none), X, Y)


def test_an_earlier_model_reads_packed_numbers_as_it_was_trained_on_them(easgd):
    easgd.run("train", save(x=X, y=Y), "--x", "x")
    with h5py.File("run.h5", "a") as file:
        assert file["settings"].attrs["x"] == "x"
        schema = json.loads(file["model/schema"][()])
        del schema["unpacked"], file["model/schema"]
        file["model/schema"] = json.dumps(schema)
    np.testing.assert_allclose(predicted(easgd, save("b.h5", {"x": {"scale_factor": 9}}, x=X)), Y, atol=1e-4)


def test_a_streamed_table_gives_each_labelled_row_once(easgd):
    x = np.random.default_rng(1).normal(size=(30000, 6))
    y = np.where(np.arange(len(x)) % 7, x.sum(1), -999)
    with h5py.File(save(attributes={"y": {"_FillValue": -999}}, y=y, b=x[:, 5]), "a") as file:
        file.create_dataset("a", data=x[:, :5], chunks=(9000, 2))
    found = imported(easgd, "a.h5", "--x=a", "--x=b", "--memory=1", ranks=2)
    assert_same_rows(found, x[y != -999], y[y != -999])


def test_a_source_may_grow_and_may_not_be_locked(easgd, monkeypatch):
    monkeypatch.delenv("HDF5_USE_FILE_LOCKING", raising=False)
    with h5py.File("far.h5", "w") as file:
        file.create_dataset("v", data=X, maxshape=(None, 3))
    layout, rows = h5py.VirtualLayout((1, 3), "f8", maxshape=(None, 3)), slice(0, h5py.h5s.UNLIMITED)
    layout[rows] = h5py.VirtualSource("far.h5", "v", (1, 3), maxshape=(None, 3))[rows]
    with h5py.File(save(y=Y), "a") as file:
        file.create_virtual_dataset("x", layout)
    assert_same_rows(imported(easgd, "a.h5"), X, Y)
    with h5py.File("far.h5", "a"):
        assert "far.h5 cannot be locked" in refused(easgd, save_virtual([(slice(0, 60), "far.h5", "v")]))


def test_zeros_at_the_end_of_a_dataset_without_chunks_are_pointed_out(easgd):
    written = np.arange(60) < 37
    notes = easgd.run("import", save(x=X * written[:, None], y=Y * written), "--out", "shards").stderr
    assert "the last 23 rows of /x and their labels are all zeros" in notes
