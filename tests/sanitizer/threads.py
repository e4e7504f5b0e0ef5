"""Drives every thread of the program. In a ThreadSanitizer build, a race changes the exit status."""

import h5py
import numpy as np
import pytest

from cli.conftest import easgd  # noqa: F401

ENDLESS = ["--model", "mlp", "--hidden", 8, "--lr", 0.01, "--epochs", 1e5, "--checkpoint-every", 0.05]


@pytest.fixture
def program(easgd):  # noqa: F811
    easgd.run("generate", "classes", "--rows", 30000, "--shards", 3, "--out", "shards")
    return easgd


@pytest.mark.parametrize("ranks, options", [(0, []), (3, []), (3, ["--memory", 1]), (0, ["--memory", 1])])
def test_evaluating_writing_and_streaming_beside_training(program, ranks, options):
    job = ["train", "shards", "--holdout", 0.02, *ENDLESS, *options, "--resume", "--max-time"]
    notes = program.run(*job, 1.2, ranks=ranks).stderr
    assert ("stream" in notes.lower()) == bool(options)
    program.run(*job, 0.1, ranks=ranks)
    with h5py.File("run.h5") as run:
        assert len(np.unique(run["center/steps"])) > 2


@pytest.mark.parametrize("ranks", [0, 2])
def test_importing_predicting_and_searching_from_a_stream(program, ranks):
    program.run("generate", "classes", "--rows", 30000, "--out", "rows.csv")
    program.run("import", "rows.csv", "--memory", 1, "--shards", 2, "--out", "copy", ranks=ranks)
    program.run("search", "copy", "--memory", 1, "--steps", 20, ranks=ranks)
    program.run("train", "search.best.yaml", ranks=ranks)
    program.run("predict", "run.h5", "copy", "--memory", 1, "--out", "predictions.csv", ranks=ranks)


def test_solving_with_a_center(program):
    program.run("generate", "linear", "--rows", 20000, "--features", 50, "--out", "system.h5")
    program.run("solve", "system.h5", "--method", "elastic", "--steps", 200000, ranks=3)
