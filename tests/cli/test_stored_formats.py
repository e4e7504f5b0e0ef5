"""Files that earlier versions wrote still open, whole. Never regenerate a fixture: add a folder beside it."""

import csv
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

FOLDERS = sorted((Path(__file__).parents[1] / "fixtures").glob("format-*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def weights(request, easgd):
    """Copies in the files, and gives the labels of rows.csv: 2 size + an offset by colour + noise of 0.3."""
    shutil.copytree(request.param, ".", dirs_exist_ok=True)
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
