"""Predictions in HDF5 and NumPy files, and labels that training did not have."""

import csv
from pathlib import Path

import h5py
import numpy as np
import pytest

X = np.random.default_rng(0).normal(size=(90, 2)).round(3)
SIDE = (X[:, 0] > 0).astype(int)


def save(name, labels):
    Path(name).write_text("a,b,y\n" + "".join(f"{a},{b},{y}\n" for (a, b), y in zip(X, labels)), "utf-8")
    return name


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("labels", [X @ [2, 3], 7 * SIDE - 2,
                                    np.array(["ant", "\u00e9lan \U0001f98c"])[SIDE]])
def test_every_format_holds_the_same_predictions(easgd, labels, ranks):
    easgd.run("train", save("a.csv", labels), "--epochs", 5)
    for name in ("p.csv", "p.h5", "p.npy"):
        easgd.run("predict", "run.h5", "a.csv", "--out", name, ranks=ranks * (name != "p.csv"))
    with open("p.csv", encoding="utf-8") as file:
        table = np.array(list(csv.reader(file))[1:])
    array = np.load("p.npy")
    assert array.dtype.kind == labels.dtype.kind
    with h5py.File("p.h5") as file:
        text = labels.dtype.kind == "U"
        assert (file["prediction"].asstr() if text else file["prediction"])[:].tolist() == array.tolist()
        if labels.dtype.kind == "f":
            assert "probability" not in file
            np.testing.assert_allclose(array, table[:, 0].astype(float), 1e-12)
        else:
            assert array.astype(str).tolist() == table[:, 0].tolist()
            np.testing.assert_allclose(file["probability"], table[:, 1:].astype(float), 1e-6, 1e-90)
    assert "cannot be written as .npz" in easgd.refusal("predict", "run.h5", "a.csv", "--out", "p.npz")


@pytest.mark.parametrize("names", [["no", "yes", "maybe"], [0, 1, 5]])
def test_an_unseen_label_is_wrong_and_withholds_nothing(easgd, names):
    known, labels = np.array(names)[SIDE], np.array(names)[np.where(np.arange(90) < 9, 2, SIDE)]
    with h5py.File("new.h5", "w") as file:
        file["x"], file["y"] = X, labels.astype("S") if labels.dtype.kind == "U" else labels
    done = easgd.run("train", save("a.csv", known), "--validate", save("new.csv", labels))
    note = f"9 rows have a label that was not seen in training, such as '{names[2]}'"
    assert note in done.stderr
    for data in ("new.csv", "new.h5"):
        assert note in easgd.run("predict", "run.h5", data, "--out", "p.npy", "--force").stderr
        right = np.mean(np.load("p.npy") == labels)
        result = easgd.json("predict", "run.h5", data, ranks=2)
        assert result["accuracy"] == pytest.approx(right) and 0.8 < right <= 0.9
        assert (result["labelled_rows"], result["unseen_label_rows"]) == (90, 9)
    assert f"validation accuracy  {right:.4g}" in done.stdout
    assert "not seen" in easgd.refusal("train", "new.csv", "--warm-start", "run.h5", "--out", "w.h5")


def test_a_target_that_is_no_number_is_not_scored(easgd):
    easgd.run("train", save("a.csv", X @ [2, 3]))
    result = easgd.json("predict", "run.h5", save("new.csv", ["soon", *X[1:] @ [2, 3]]))
    assert (result["rows"], result["labelled_rows"]) == (90, 89)
