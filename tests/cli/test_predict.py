"""easgd predict: the table and the metrics, against NumPy."""

import csv
import io
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.special
import scipy.stats
from problems import clouds, model, read, save, words


def table(path):
    with open(path, newline="") as file:
        header, *rows = csv.reader(file)
    return header, rows


def write_table(path, header, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.mark.parametrize("ranks", [0, 3])
def test_two_classes(easgd, ranks):
    easgd.run("train", save("train.h5", *clouds(classes=2)))
    x, y = clouds(rows=30001, classes=2, seed=1)
    found = easgd.json("predict", "run.h5", save("test.h5", x, y), "--out", "p.csv", ranks=ranks)
    coefficients, intercept = model()
    p = scipy.special.expit(x @ coefficients[0] + intercept)
    header, rows = table("p.csv")
    assert header == ["prediction", "probability_0", "probability_1"]
    assert np.array(rows, float) == pytest.approx(np.c_[p > 0.5, 1 - p, p], rel=1e-6, abs=1e-12)
    assert found["rows"] == len(y)
    assert found["loss"] == pytest.approx(-np.log(np.where(y, p, 1 - p)).mean())
    assert found["accuracy"] == pytest.approx(np.mean((p > 0.5) == y))
    wins = scipy.stats.mannwhitneyu(p[y == 1], p[y == 0]).statistic
    assert found["auc"] == pytest.approx(wins / y.sum() / (1 - y).sum())
    assert found["confusion"] == np.bincount(2 * y + (p > 0.5)).reshape(2, 2).tolist()
    assert found["baseline_accuracy"] == pytest.approx(max(y.mean(), 1 - y.mean()))
    assert found["baseline_loss"] == pytest.approx(scipy.stats.entropy(np.bincount(y)))


@pytest.mark.parametrize("ranks", [0, 4])
def test_targets_far_from_zero(easgd, ranks):
    x, _ = clouds()
    y = 1e9 + x[:, 0] + np.random.default_rng(1).normal(size=len(x))
    easgd.run("train", save("a.h5", x, y))
    found = easgd.json("predict", "run.h5", "a.h5", "--out", "p.csv", ranks=ranks)
    coefficients, intercept = model()
    expected = x @ coefficients[0] + intercept
    assert np.loadtxt("p.csv", skiprows=1) == pytest.approx(expected, abs=1e-4)
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)), rel=1e-5)
    assert found["r2"] == pytest.approx(1 - np.mean((expected - y) ** 2) / y.var(), rel=1e-5)
    assert found["baseline_rmse"] == pytest.approx(y.std(), rel=1e-5)


def test_tiny_probabilities_keep_their_digits(easgd):
    x, y = clouds()
    easgd.run("train", save("a.h5", x, y))
    x = x[:500] * np.logspace(-1, 1.3, 500)[:, None]
    text = easgd.run("predict", "run.h5", save("far.h5", x)).stdout
    coefficients, intercept = model()
    expected = scipy.special.softmax(x @ coefficients.T + intercept, axis=1)
    assert expected.min() < 1e-20
    written = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)[:, 1:]
    assert written == pytest.approx(expected, rel=1e-6, abs=1e-90)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shape", [[], ["--hidden", "9,5"]])
@pytest.mark.parametrize("classes", [0, 3])
def test_predict_repeats_the_validation_of_train(easgd, sparse, shape, classes):
    random = np.random.default_rng(2)
    x = words(random, 600, 20000) if sparse else 5 + 3 * random.normal(size=(600, 7))
    y = random.integers(classes, size=600) if classes else 100 + 20 * random.normal(size=600)
    save("test.h5", x[400:], y[400:])
    trained = easgd.json("train", save("a.h5", x[:400], y[:400]), "--validate", "test.h5", "--epochs", 2,
                         *shape)
    found = easgd.json("predict", "run.h5", "test.h5")
    assert found["loss"] == pytest.approx(trained["validation_loss"], rel=1e-5)
    assert found.get("accuracy") == pytest.approx(trained["validation_accuracy"])


def test_columns_are_matched_by_name_and_labels_may_be_missing(easgd):
    x, y = clouds(rows=300, features=2)
    names = np.array(["ash", "beech", "cedar"])[y]
    write_table("a.csv", ["u", "v", "tree"], zip(*x.T, names))
    write_table("b.csv", ["v", "u"], x[:, ::-1])
    write_table("c.csv", ["tree", "v", "u"], zip([*names[:100], *[""] * 200], *x.T[::-1]))
    easgd.run("train", "a.csv")
    found = {name: easgd.json("predict", "run.h5", f"{name}.csv", "--out", f"{name}.out") for name in "abc"}
    assert table("a.out") == table("b.out") == table("c.out")
    guesses = np.array([row[0] for row in table("a.out")[1]])
    assert found["b"]["rows"] == found["c"]["rows"] == 300 and "loss" not in found["b"]
    assert found["c"]["accuracy"] == pytest.approx(np.mean(guesses[:100] == names[:100]))


def test_labels_like_formulas_stay_text(easgd):
    labels = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1,A2)", 'say "hi"']
    write_table("a.csv", [*"abcde", "=label"],
                [[*np.eye(5)[i % 5] + i / 1e3, labels[i % 5]] for i in range(100)])
    easgd.run("train", "a.csv")
    easgd.run("predict", "run.h5", "a.csv", "--out", "p.csv")
    header, rows = table("p.csv")
    assert not any(cell[0] in "=+-@" for row in [header, *rows] for cell in row)
    assert [row[0].lstrip("'") for row in rows[:5]] == labels
    assert header[1:] == [f"probability_{label}" for label in sorted(labels)]


def test_more_ranks_than_rows(easgd):
    x, y = clouds()
    easgd.run("train", save("a.h5", x, y))
    predict = ["predict", "run.h5", save("two.h5", x[:2], y[:2])]
    assert easgd.run(*predict, ranks=5).stdout == easgd.run(*predict).stdout


@pytest.mark.parametrize("ranks", [0, 3])
def test_refusals_leave_no_table(easgd, ranks):
    x, y = clouds()
    easgd.run("train", save("a.h5", x, y))
    Path("kept.csv").write_text("mine")
    assert "kept.csv" in easgd.refusal("predict", "run.h5", "a.h5", "--out", "kept.csv", ranks=ranks)
    assert Path("kept.csv").read_text() == "mine"
    y[-1] = 7
    assert easgd.json("predict", "run.h5", save("unseen.h5", x, y), ranks=ranks)["unseen_label_rows"] == 1
    save("narrow.h5", x[:, :3])
    assert "narrow.h5" in easgd.refusal("predict", "run.h5", "narrow.h5", "--out", "p.csv", ranks=ranks)
    assert not list(Path().glob("*p.csv*"))


def test_only_a_whole_run_is_a_model(easgd):
    easgd.run("train", save("a.h5", *clouds()))
    assert "a.h5" in easgd.refusal("predict", "a.h5", "run.h5")
    shorter = read("run.h5", "model/parameters")[:-1]
    with h5py.File("run.h5", "a") as file:
        del file["model/parameters"]
        file["model/parameters"] = shorter
    assert "damaged" in easgd.refusal("predict", "run.h5", "a.h5")


def test_a_signal_leaves_no_draft(easgd):
    """The rows are never written, so they take no room; predicting them all would take minutes."""
    x, y = clouds(classes=2)
    easgd.run("train", save("train.h5", x, y), "--hidden", "256,256", "--steps", 1, "--lr", 0.001)
    with h5py.File("many.h5", "w") as file:
        file.create_dataset("x", (10**8, x.shape[1]), "f4", chunks=(10**4, x.shape[1]))
    easgd.interrupt("predict", "run.h5", "many.h5", "--out", "p.csv",
                    number=signal.SIGINT, once="p.csv.partial")
    assert not list(Path().glob("p.csv*"))
