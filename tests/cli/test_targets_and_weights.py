"""Several targets and row weights, from every format and through shards."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from shard_reading import assert_same_rows, imported, refused

RANDOM = np.random.default_rng(5)
X, Y, W = RANDOM.normal(size=(30, 4)), RANDOM.normal(size=(30, 3)), RANDOM.integers(0, 9, 30) / 4
COLUMNS = dict(a=X[:, 0], w=W, q=Y[:, 1], b=X[:, 1], p=Y[:, 0], c=X[:, 2], r=Y[:, 2], d=X[:, 3])
TARGETS = ["--target", "p", "--target", "q", "--target", "r"]
NUMBERED = ["y1", "y2", "y3"]


def table(path, columns, header=True):
    rows = [",".join(str(cell).replace("nan", "") for cell in row) for row in zip(*columns.values())]
    Path(path).write_text("\n".join([",".join(columns)] * header + rows) + "\n")
    return path


def hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return path


def npy(path, values):
    np.save(path, values)
    return path


def market(path, values):
    scipy.io.mmwrite(path, values, precision=17)
    return path


def idx(path, values):
    sizes = np.array(values.shape, ">u4").tobytes()
    Path(path).write_bytes(bytes([0, 0, 14, values.ndim]) + sizes + values.astype(">f8").tobytes())
    return path


def libsvm(path, labels):
    pairs = [" ".join(f"{j}:{value}" for j, value in enumerate(row, 1)) for row in X]
    lines = [f"{','.join(map(str, label))} {rest}\n" for label, rest in zip(labels, pairs)]
    Path(path).write_text("".join(lines))
    return path


def records(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def without(*names):
    return {name: values for name, values in COLUMNS.items() if name not in names}


def changed(values, place, value):
    values = values.astype(object if isinstance(value, str) else float)
    values[place] = value
    return values


def check_import(easgd, arguments, y=Y, w=W, kept=slice(None), **options):
    """Returns the schema."""
    x, found, schema = imported(easgd, *arguments, **options)
    with h5py.File("shards/shard-00000.h5") as shard:
        assert shard.attrs["shard_version"] == schema["schema_version"] == 2
        assert ("weights" in shard) == schema.get("weighted", False) == (w is not None)
        if w is not None:
            found, y = np.column_stack([found, shard["weights"]]), np.column_stack([y, w])
    assert_same_rows((x, found), X[kept], y[kept])
    return schema


def with_weights_file(*arguments):
    return [*arguments, "--weights", npy("w.npy", W)]


def with_labels_file(path):
    return with_weights_file(npy("a.npy", X), "--labels", path)


FORMS = {
    "table": (lambda: [table("a.csv", COLUMNS), *TARGETS, "--weights", "w"], list("pqr")),
    "column numbers": (lambda: [table("a.csv", COLUMNS, header=False), "--target", 5, "--target", 3,
                                "--target", 7, "--weights", 2], ["column 5", "column 3", "column 7"]),
    "records": (lambda: [hdf5("a.h5", t=records(COLUMNS)), *TARGETS, "--weights", "w"], list("pqr")),
    "matrix": (lambda: [hdf5("a.h5", x=X, y=Y.reshape(30, 1, 3), w=W), "--weights", "w"], NUMBERED),
    "datasets": (lambda: [hdf5("a.h5", inputs=X, u=Y[:, :2], v=Y[:, 2], w=W[None]), "--y", "u", "--y", "v",
                          "--weights", "w"], ["u1", "u2", "v"]),
    "transposed": (lambda: [hdf5("a.h5", x=X.T, y=Y.T, w=W), "--transpose", "--weights", "w"], NUMBERED),
    "twin": (lambda: [npy("x_a.npy", X), npy("y_a.npy", Y), "--weights", table("w.csv", {"w": W})], NUMBERED),
    "files for --y": (lambda: [npy("a.npy", X), "--y", npy("b.npy", Y[:, :2]), "--y", npy("c.npy", Y[:, 2]),
                               "--weights", hdf5("w.h5", y=Y[:, 0], weights=W)], NUMBERED),
    "libsvm": (lambda: with_weights_file(libsvm("a.svm", Y)), NUMBERED),
    "labels in a table": (lambda: with_labels_file(table("y.csv", dict(zip("pqr", Y.T)))), list("pqr")),
    "picked labels": (lambda: [*with_labels_file(table("y.csv", COLUMNS)), *TARGETS], list("pqr")),
    "labels in idx": (lambda: with_labels_file(idx("y.idx", Y)), NUMBERED),
    "labels in hdf5": (lambda: with_labels_file(hdf5("y.h5", y=Y)), NUMBERED),
    "labels by columns": (lambda: with_labels_file(npy("y.npy", np.asfortranarray(Y))), NUMBERED),
    "sparse labels": (lambda: with_labels_file(market("y.mtx", scipy.sparse.coo_matrix(Y))), NUMBERED),
    "weights in the table": (lambda: [table("a.csv", without(*"pqr")), "--labels", market("y.mtx", Y),
                                      "--weights", "w"], NUMBERED),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_format_gives_the_targets_and_the_weights(easgd, form):
    write, names = FORMS[form]
    assert check_import(easgd, write())["target_names"] == names


def test_shards_keep_them_and_show_them(easgd):
    options = [*TARGETS, "--weights", "w"]
    easgd.run("import", table("a.csv", COLUMNS), *options, "--out", "first", "--shards", 2, ranks=2)
    assert check_import(easgd, ["first", *options])["weight_name"] == "w"
    check_import(easgd, ["first", "--weights", "none"], w=None)
    shown = easgd.json("show", "first")
    mean = np.average(Y, 0, W)
    assert [target["name"] for target in shown["targets"]] == list("pqr")
    assert [target["mean"] for target in shown["targets"]] == pytest.approx(mean)
    variances = [target["deviation"] ** 2 for target in shown["targets"]]
    assert variances == pytest.approx(np.average((Y - mean) ** 2, 0, W))
    assert (shown["weights"], shown["weight_mean"]) == ("w", pytest.approx(W.mean()))
    assert "--target" in refused(easgd, "first", "--target", "p")


def test_weights_go_with_classes_and_are_never_the_last_column(easgd):
    classes = np.arange(30) % 2 * 5
    path = table("a.csv", dict(without(*"wpqr"), kind=classes, w=W))
    assert check_import(easgd, [path, "--weights", "w"], y=classes)["classes"] == ["0", "5"]
    second = easgd.json("show", "shards")["classes"][1]
    assert second == {"name": "5", "rows": 15, "weight": W[1::2].sum()}


def test_one_hot_rows_are_classes_unless_targets_are_asked_for(easgd):
    hot = np.eye(3)[np.arange(30) % 3]
    _, y, schema = imported(easgd, hdf5("a.h5", x=X, y=hot))
    assert y.shape == (30,) and schema["schema_version"] == 1 and "target_names" not in schema
    check_import(easgd, ["a.h5", "--label-kind", "targets"], y=hot, w=None)
    assert len(easgd.json("show", "shards")["targets"]) == 3
    hot[29, 0] = 1
    check_import(easgd, [hdf5("a.h5", x=X, y=hot)], y=hot, w=None)


def test_a_row_that_lacks_a_target_is_left_out_with_its_weight(easgd):
    kept, gap = np.arange(30) != 7, changed(Y[:, 1], 7, np.nan)
    path = table("a.csv", dict(COLUMNS, q=gap, w=changed(W, 7, np.nan)))
    check_import(easgd, [path, *TARGETS, "--weights", "w"], kept=kept)
    shown = easgd.json("show", path, *TARGETS, "--weights", "w")
    assert shown["targets"][0]["mean"] == pytest.approx(np.average(Y[kept, 0], weights=W[kept]))
    with h5py.File(hdf5("a.h5", x=X, y=changed(Y, (7, 1), -999), w=W), "a") as file:
        file["y"].attrs["_FillValue"] = -999.0
    assert check_import(easgd, ["a.h5", "--weights", "w"], kept=kept)["target_names"] == NUMBERED


def test_other_files_follow_a_known_schema_and_need_no_weights(easgd):
    easgd.run("import", table("a.csv", COLUMNS), *TARGETS, "--weights", "w", "--out", "known")
    like = ["--like", "known"]
    check_import(easgd, [table("b.csv", dict(reversed(COLUMNS.items()))), *like])
    check_import(easgd, [table("b.csv", without("w"), header=False), *like], w=None)
    check_import(easgd, [table("b.csv", dict(without("w"), v=2 * W)), *like, "--weights", "v"], w=2 * W)
    assert imported(easgd, table("b.csv", without("q")), *like)[1] is None
    assert "the model predicts 3" in refused(easgd, hdf5("b.h5", x=X, y=Y[:, :2]), *like)
    swapped = table("y.csv", dict(zip("qpr", Y.T)))
    assert "'q' as target 1" in refused(easgd, npy("b.npy", X), "--labels", swapped, *like)


def test_a_schema_of_datasets_finds_them_again_and_reads_a_table(easgd):
    easgd.run("import", *FORMS["datasets"][0](), "--out", "known")
    check_import(easgd, ["a.h5", "--like", "known"])
    columns = dict(without(*"wpqr"), w=W, u1=Y[:, 0], u2=Y[:, 1], v=Y[:, 2])
    check_import(easgd, [table("a.csv", columns), "--like", "known"])


def weighted_table(w):
    return [table("a.csv", dict(COLUMNS, w=w)), *TARGETS, "--weights", "w"]


def weighted_hdf5(w):
    return [hdf5("a.h5", x=X, y=Y, w=w), "--weights", "w"]


REFUSALS = {
    "a.csv:5: the weight is negative": lambda: weighted_table(changed(W, 3, -1)),
    "a.csv:5: the weight is NaN or missing": lambda: weighted_table(changed(W, 3, np.nan)),
    "a.csv:5: the weight 'heavy'": lambda: weighted_table(changed(W, 3, "heavy")),
    "'w' are all zero": lambda: weighted_table(0 * W),
    "/w[3]: the weight is infinite": lambda: weighted_hdf5(changed(W, 3, np.inf)),
    "'/w' are all zero": lambda: weighted_hdf5(0 * W),
    "/w has 29 weights": lambda: weighted_hdf5(W[1:]),
    "a row has one weight": lambda: weighted_hdf5(Y),
    "no column or dataset 'v'": lambda: [hdf5("a.h5", x=X, y=Y), "--weights", "v"],
    "both a label and the weights": lambda: [table("a.csv", COLUMNS), *TARGETS, "--weights", "q"],
    "names the column 'p' twice": lambda: [table("a.csv", COLUMNS), *TARGETS, "--target", 5],
    "--y names /y twice": lambda: [hdf5("a.h5", x=X, y=Y), "--y", "y", "--y", "/y"],
    "a.csv:2: column 'q': the label 'red'": lambda: [table("a.csv", dict(COLUMNS, q=["red"] * 30)), *TARGETS],
    "/v holds words": lambda: [hdf5("a.h5", x=X, u=W, v=[b"red"] * 30), "--y", "u", "--y", "v"],
    "a model of classes takes one": lambda: [table("a.csv", COLUMNS), *TARGETS, "--label-kind", "classes"],
    "/y[7, 1]: the label is NaN": lambda: [hdf5("a.h5", x=X, y=changed(Y, (7, 1), np.nan))],
    "but another file has 3": lambda: [hdf5("a.h5", x=X, y=Y), hdf5("b.h5", x=X, y=W)],
    "'id' does not look like a label": lambda: with_labels_file(table("y.csv", dict(id=range(30), y=W))),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_name_the_place_and_the_cause(easgd, cause):
    assert cause in refused(easgd, *REFUSALS[cause]())


def test_the_file_of_weights_is_not_overwritten(easgd):
    arguments = [hdf5("a.h5", x=X, y=Y), "--weights", hdf5("w.h5", weights=W), "--out", "w.h5", "--force"]
    assert "would destroy" in easgd.refusal("import", *arguments)


def test_axes_are_those_of_the_features_as_they_are_ordered(easgd):
    images, y = RANDOM.integers(0, 255, (30, 5, 4, 3), "u1"), np.arange(30) % 2
    for arguments in ([npy("a.npy", np.asfortranarray(images))], [npy("b.npy", images.T), "--transpose"],
                      [hdf5("a.h5", x=images, y=y)]):
        x, _, schema = imported(easgd, *arguments)
        assert_same_rows((x, None), images)
        assert schema["axes"] == [5, 4, 3] and schema["schema_version"] == 1
    Path("shards").rename("known")
    assert easgd.json("show", "known")["axes"] == [5, 4, 3]
    flat, first = hdf5("flat.h5", x=images.reshape(30, -1), y=y), images.transpose(0, 3, 1, 2)
    assert imported(easgd, flat, "--like", "known")[2]["axes"] == [5, 4, 3]
    assert "axes" not in imported(easgd, hdf5("first.h5", x=first, y=y), "a.h5")[2]
    easgd.run("import", "first.h5", "--out", "first")
    for data in ("first.h5", "first"):
        assert "3 x 5 x 4, but those of training were 5 x 4 x 3" in refused(easgd, data, "--like", "known")
    with h5py.File("known/shard-00000.h5") as shard:
        assert shard["x"].shape == (30, 60) and shard.attrs["shard_version"] == 1
        assert "weighted" not in json.loads(shard["schema"][()])
