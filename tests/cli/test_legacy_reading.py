"""A run or a search whose settings are older than --legacy-reading resumes on the data as it read that."""

from pathlib import Path

import h5py
import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
X, COUNTS = RANDOM.normal(size=(200, 2)), RANDOM.poisson(3, 200)


def table():
    rows = "".join(f"p,00{i % 3},{X[i, 0]},{COUNTS[i]}\n" for i in range(200))
    Path("a.csv").write_text(f"kind,zip,a,visits\n{rows}mean,1,0,3\n")
    return "a.csv"


def packed():
    with h5py.File("a.h5", "w") as file:
        file["x"], file["heat"] = X, X.sum(1)
        file["x"].attrs.update(scale_factor=3, _FillValue=X[0, 0])
    return "a.h5"


def forget_options(path):
    with h5py.File(path, "a") as file:
        del file["settings"].attrs["legacy_reading"], file["settings"].attrs["transpose"]


@pytest.mark.parametrize("data", [table, packed])
def test_a_run_goes_on(easgd, data):
    options = [data(), "--model", "mlp", "--lr", 0.01]
    easgd.run("train", *options, "--legacy-reading", "--epochs", 2)
    before = easgd.json("predict", "run.h5", options[0])
    forget_options("run.h5")
    assert "Resuming" in easgd.run("train", *options, "--resume", "--epochs", 4).stderr
    after = easgd.json("predict", "run.h5", options[0])
    assert after.get("classes") == before.get("classes") and after["loss"] < before["loss"]
    assert ("classes" in after) == (data is table)


def test_a_search_goes_on(easgd):
    options = [table(), "--epochs", 2, "--out", "search.h5"]
    easgd.run("search", *options, "--legacy-reading")
    forget_options("search.h5")
    assert "already finished" in easgd.run("search", *options, "--resume").stderr
