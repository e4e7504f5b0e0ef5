"""The predictions that a run stores, against those of `predict`, and their plots."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from run_files import write_run

pytestmark = pytest.mark.skipif(not shutil.which("gnuplot"), reason="gnuplot is not installed")


def write_table(path, rows, seed, classes=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 2))
    y = x @ [[1, 3], [2, -1]] + random.normal(size=(rows, 2))
    if classes:
        y[:, 0] = np.digitize(y[:, 0], np.linspace(-3, 3, classes + 1)[1:-1])
    weights = random.integers(0, 4, rows)
    np.savetxt(path, np.c_[x, y, weights], fmt="%.17g", delimiter=",", header="a,b,y,größe`x`,w", comments="",
               encoding="utf-8")
    return y, weights


def predicted(easgd, path, dataset):
    easgd.run("predict", "run.h5", path, "--out", "p.h5")
    with h5py.File("p.h5") as file:
        return file[dataset][:]


@pytest.mark.parametrize("ranks", [0, 3])
def test_the_stored_pairs_are_those_of_the_validation_rows(easgd, ranks):
    write_table("d.csv", 300, 0)
    truth, _ = write_table("v.csv", 100, 1)
    easgd.run("train", "d.csv", "--target", "y", "--target", "größe`x`", "--validate", "v.csv",
              "--model", "mlp", "--epochs", 5, ranks=ranks)
    with h5py.File("run.h5") as run:
        stored = np.c_[run["predictions/true"], run["predictions/predicted"]]
    expected = np.c_[truth, predicted(easgd, "v.csv", "prediction")]
    assert stored[stored[:, 0].argsort()] == pytest.approx(expected[truth[:, 0].argsort()], abs=1e-4)
    text = easgd.run("plot", "run.h5", "--kind", "predicted").stdout
    assert text.count("validation rows") == 2 and "true größe`x`" in text and "100 rows" in text
    assert "labels are classes" in easgd.refusal("plot", "run.h5", "--kind", "calibration")


@pytest.mark.parametrize("classes", [2, 4])
def test_bins_and_calibration_error_follow_from_the_weighted_probabilities(easgd, classes):
    labels, weights = write_table("d.csv", 600, 0, classes)
    easgd.run("train", "d.csv", "--target", "y", "--label-kind", "classes", "--weights", "w", "--steps", 200)
    probabilities = predicted(easgd, "d.csv", "probability")
    judged = np.ones(600, int) if classes == 2 else probabilities.argmax(1)
    probability, hit = probabilities[np.arange(600), judged], labels[:, 0] == judged
    place = np.minimum(10 * probability, 9).astype(int)
    counts = np.bincount(place[weights > 0])
    error = abs(np.bincount(place, weights * (probability - hit))).sum() / weights.sum()
    with h5py.File("run.h5") as run:
        assert run["calibration/rows"][:].tolist() == counts[counts > 0].tolist()
    easgd.run("plot", "run.h5", "--out", "report.html")
    page = Path("report.html").read_text()
    assert f"ECE {error:.3f}" in page and "Calibration, training rows" in page and f">{counts.max()}<" in page
    titles = easgd.json("plot", "run.h5", "run.h5", "--kind", "all")["plots"]
    assert "Calibration's bins, training rows" in titles


def test_the_sample_is_bounded_and_many_runs_are_drawn_as_means(easgd):
    write_table("d.csv", 5000, 0)
    easgd.run("train", "d.csv", "--target", "y", "--steps", 100)
    assert "tenth" in easgd.run("plot", *["run.h5"] * 4, "--kind", "predicted").stdout
    with h5py.File("run.h5", "a") as run:
        assert run["predictions/true"].shape == (2000, 1)
        del run["predictions/true"]
        run["predictions/true"] = np.zeros((3, 1))
    assert "do not match" in easgd.refusal("plot", "run.h5", "--kind", "predicted")


@pytest.mark.parametrize("status, words", [("finished", "older versions"), ("stopped", "when it finishes")])
def test_a_run_without_predictions_is_told_why(easgd, status, words):
    write_run("run.h5", status=status)
    assert words in easgd.refusal("plot", "run.h5", "--kind", "predicted")
    assert words in easgd.run("plot", "run.h5", "--out", "report.html").stderr
    assert Path("report.html").read_text().count(words) == 1
