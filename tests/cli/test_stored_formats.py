"""Files that earlier versions wrote still open, whole. Never regenerate a fixture: add a folder beside it."""

import csv
import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from networks import forward, predicted

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def weights(easgd):
    """Copies in the files, and gives the labels of rows.csv: 2 size + an offset by colour + noise of 0.3."""
    shutil.copytree(FIXTURES / "format-1", ".", dirs_exist_ok=True)
    return np.array([float(row["weight"]) for row in csv.DictReader(open("rows.csv"))])


def error_of(easgd, run, weights):
    easgd.run("predict", run, "rows.csv", "--out", "predicted.csv", "--force")
    return np.sqrt(np.mean((np.loadtxt("predicted.csv", skiprows=1) - weights) ** 2))


def test_a_run_shows_and_predicts(easgd, weights):
    assert "finished" in easgd.run("show", "run.h5").stdout
    with h5py.File("run.h5") as run:
        stored = run["summary"].attrs["train_rmse"]
    assert error_of(easgd, "run.h5", weights) == pytest.approx(stored, rel=1e-4)


def test_a_shard_trains_a_model_for_its_table(easgd, weights):
    easgd.run("train", "shards", "--model", "linear", "--out", "new.h5")
    assert error_of(easgd, "new.h5", weights) < 0.3


def test_a_shard_of_several_targets_and_weights_reads(easgd):
    """Its rows (a, u, v, w) are (1, 2, 10, 1), (2, 4, 20, 0) and (3, 6, 50, 3)."""
    shown = easgd.json("show", FIXTURES / "shard-2")
    assert [(target["name"], target["mean"]) for target in shown["targets"]] == [("v", 40), ("u", 5)]
    assert (shown["features"], shown["weights"], shown["weight_maximum"]) == (1, "w", 3)


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_checkpoint_resumes(easgd, weights, ranks):
    with h5py.File("stopped.h5.checkpoint") as saved:
        before = saved["center/train_loss"][:]
    assert easgd.json("train", "shards", "--out", "stopped.h5", "--resume", ranks=ranks)["steps"] == 20000
    with h5py.File("stopped.h5") as run:
        assert np.array_equal(run["center/train_loss"][:len(before)], before)
    assert error_of(easgd, "stopped.h5", weights) < 0.3


@pytest.mark.parametrize("name, words", [
    ("run.h5", ["predict", "run.h5", "rows.csv"]),
    ("run.h5", ["show", "run.h5"]),
    ("stopped.h5.checkpoint", ["train", "shards", "--out", "stopped.h5", "--resume"]),
    ("shards/shard-00000.h5", ["train", "shards", "--out", "new.h5"]),
])
def test_a_newer_format_is_refused_by_name(easgd, weights, name, words):
    with h5py.File(name, "r+") as file:
        file.attrs["shard_version" if name.startswith("shards") else "format_version"] = 99
    message = easgd.refusal(*words)
    assert name in message and "99" in message


@pytest.mark.parametrize("name, status", [("adam.h5", "stopped"), ("sparse.h5", "finished"),
                                          ("search.h5", "stopped"), ("solve.h5", "finished")])
def test_each_kind_of_file_shows(easgd, weights, name, status):
    assert re.search(rf"^status +{status}", easgd.run("show", name).stdout, re.MULTILINE)


@pytest.mark.parametrize("ranks", [0, 4])
def test_an_adam_checkpoint_of_three_workers_resumes(easgd, weights, ranks):
    """A resume compares the data's fingerprint, and so which spellings in cities.csv count as one city."""
    with h5py.File("adam.h5.checkpoint") as saved:
        before = saved["center/train_loss"][:]
    result = easgd.json("train", "cities.csv", "--out", "adam.h5", "--resume", "--max-time", 100, ranks=ranks)
    assert result["steps"] == 150000 and result["train_loss"] < 1e-6 < before[-1]
    with h5py.File("adam.h5") as run:
        assert run["settings"].attrs["optimizer"] == "adam"
        assert np.array_equal(run["center/train_loss"][:len(before)], before)


@pytest.mark.parametrize("ranks", [0, 3, 4])
def test_a_checkpoint_in_parts_resumes(easgd, weights, ranks):
    """Of two workers with Adam, on the rows of format 1."""
    shutil.copytree(FIXTURES / "format-2", ".", dirs_exist_ok=True)
    with h5py.File("parts.h5.checkpoint") as saved:
        before = saved["center/train_loss"][:]
    notes = easgd.run("train", "rows.csv", "--out", "parts.h5", "--resume", ranks=ranks).stderr
    assert "from the checkpoint" in notes and "missing" not in notes
    with h5py.File("parts.h5") as run:
        assert np.array_equal(run["center/train_loss"][:len(before)], before)
    assert error_of(easgd, "parts.h5", weights) < 0.3
    assert not list(Path().glob("parts.h5?*"))


def test_a_network_of_layers_and_targets_predicts_what_it_did(easgd):
    """signals.h5 has weighted rows of 12 x 2 values with two targets, of which one spans decades."""
    shutil.copytree(FIXTURES / "format-2", ".", dirs_exist_ok=True)
    with h5py.File("layered.h5") as run, h5py.File("signals.h5") as data:
        assert run.attrs["format_version"] == 2
        stored, x = run["summary"].attrs["train_loss"], data["x"][:]
    values, figures = predicted(easgd, "signals.h5", "layered.h5")
    assert values == pytest.approx(np.load("layered.npy"), rel=1e-4, abs=1e-5)
    assert values == pytest.approx(forward(x, "layered.h5"), rel=1e-4, abs=1e-5)
    assert figures["loss"] == pytest.approx(stored, rel=1e-3)
    assert "conv1d4" in easgd.run("show", "layered.h5").stdout
    longer = easgd.json("train", "signals.h5", "--out", "layered.h5", "--resume", "--epochs", 60)
    assert longer["epochs"] == 60 and longer["train_loss"] < longer["baseline_loss"] / 2


def test_a_sparse_model_predicts_and_is_a_warm_start(easgd, weights):
    with h5py.File("sparse.h5") as run:
        stored = run["summary"].attrs["train_loss"]
    assert easgd.json("predict", "sparse.h5", "words.svm")["loss"] == pytest.approx(stored, rel=1e-4)
    tuned = easgd.json("train", "words.svm", "--warm-start", "sparse.h5", "--lr", 1e-9, "--steps", 1,
                       "--out", "new.h5")
    assert tuned["train_loss"] == pytest.approx(stored, rel=1e-4)


@pytest.mark.parametrize("ranks", [0, 2])
def test_a_search_resumes_and_keeps_its_trials(easgd, weights, ranks):
    def trials():
        with h5py.File("search.h5") as search:
            return set(zip(search["trials/lr"][:], search["trials/seconds"][:]))

    before = trials()
    easgd.run("search", "rows.csv", "--out", "search.h5", "--resume", "--max-time", 100, ranks=ranks)
    assert before and before < trials()
    assert sorted(lr for lr, _ in trials()) == pytest.approx(np.arange(5, 15) / 1000)
    assert Path("search.best.yaml").exists()


def test_a_solution_is_a_start(easgd, weights):
    """One step cannot solve a system, unless it starts at the answer."""
    with h5py.File("solve.h5") as old:
        x = old["solution"][:]
    a = np.random.default_rng(1).normal(size=(2 * len(x), len(x)))
    np.save("a.npy", a)
    np.save("b.npy", a @ x)
    words = ["solve", "a.npy", "--rhs", "b.npy", "--method", "kaczmarz", "--steps", 1, "--force"]
    easgd.run(*words, "--tol", 1e-10, "--out", "cold.h5", status=3)
    easgd.run(*words, "--tol", 1e-10, "--out", "new.h5", "--start", "solve.h5")
    with h5py.File("new.h5") as new:
        assert new["solution"][:] == pytest.approx(x, abs=1e-9)


def test_a_search_of_options_resumes_and_keeps_its_trials(easgd):
    shutil.copytree(FIXTURES / "format-3", ".", dirs_exist_ok=True)
    before = easgd.json("show", "varied.h5")["trials"]
    assert [trial["options"] for trial in before] == [{"batch": 2, "steps": 10}, {"batch": 4, "steps": 10}]
    after = easgd.json("search", "plane.csv", "--out", "varied.h5", "--resume")
    assert [trial["loss"] for trial in after["trials"][:2]] == [trial["loss"] for trial in before]
    assert after["trial_count"] == 4 and after["best_options"]["steps"] == 300000
