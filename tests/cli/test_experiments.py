"""The examples that read runs and redo the experiments, as far as they need no data from outside."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
needs_gnuplot = pytest.mark.skipif(not shutil.which("gnuplot"), reason="gnuplot is not installed")


def example(name, *arguments):
    done = subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True,
                          env={**os.environ, "MPLCONFIGDIR": os.getcwd()}, timeout=250)
    assert done.returncode == 0, done.stderr
    return done.stdout


def printed_table(text):
    rows = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in text.strip().splitlines()[2:]]
    return {row[0]: [float(cell) for cell in row[1:]] for row in rows}


@needs_gnuplot
def test_sgd_finds_the_plane_and_only_a_window_makes_a_sound_stop(easgd):
    rows = printed_table(example("experiments.py", "a", "--out", "."))
    with h5py.File("plane-sgd.h5") as run:
        assert run["center/parameters"].shape == (10001, 3)
        weights = [*run["model/coefficients"][0], *run["model/intercept"]]
    assert weights == pytest.approx([5, 3, 8], abs=0.25)
    assert rows["--steps 10000"][1:4] == pytest.approx(weights, abs=0.001)
    assert 2000 <= rows["--min-change 0.05"][0] < 10000
    assert rows["--min-change 0.05"][1:4] == pytest.approx([5, 3, 8], abs=0.25)
    assert rows["--min-change 0.05 --window 1"][0] < 500
    assert Path("plane.png").exists()


@needs_gnuplot
def test_a_center_or_an_average_calms_kaczmarz_on_a_noisy_system(easgd):
    rows = printed_table(example("experiments.py", "b", "--out", "."))
    noisy = {name: row[1] for name, row in rows.items()}
    assert max(noisy["averaged"], noisy["elastic, alpha 0.05"]) < noisy["kaczmarz"] / 2
    assert Path("kaczmarz-square.png").exists() and Path("kaczmarz-noisy.png").exists()


@needs_gnuplot
def test_the_program_may_be_named_by_a_relative_path(easgd, monkeypatch):
    Path("build").symlink_to(Path(os.environ["EASGD"]).parent)
    monkeypatch.setenv("EASGD", "build/easgd")
    example("experiments.py", "a", "--out", "experiments")
    assert Path("experiments/plane.png").exists()


@needs_gnuplot
def test_every_method_trains_a_convolutional_network_at_both_periods(easgd):
    for part, name in enumerate(["cifar-train.h5", "cifar-test.h5"]):
        easgd.run("generate", "images", "--shape", "16,16,3", "--classes", 3, "--rows", 1000, "--part", part,
                  "--out", name)
    lines = example("experiments.py", "e", "--cifar", ".", "--out", "runs").strip().splitlines()
    assert lines[0] == "| Method | tau 4 | tau 64 |"
    rows = [line.strip("| ").split(" | ") for line in lines[2:]]
    assert [row[0] for row in rows] == ["EASGD", "EAMSGD", "DOWNPOUR", "local SGD"]
    assert all(float(cell.split()[0]) > 0 for row in rows for cell in row[1:])  # 0 stands for diverged
    assert Path("runs/cifar.png").exists()


def test_h5py_and_matplotlib_read_a_run(easgd):
    easgd.run("generate", "classes", "--rows", 500, "--out", "data.h5")
    trained = easgd.json("train", "data.h5", "--holdout", 0.2, "--epochs", 5, "--lr", 0.05, ranks=3)
    lines = example("read_run.py", "run.h5", "run.png").splitlines()
    assert lines[0] == "finished, at rate 0.05"
    assert lines[2] == f"validation_loss {trained['validation_loss']:.6g}"
    assert Path("run.png").read_bytes().startswith(b"\x89PNG")


@needs_gnuplot
def test_every_cure_beats_the_plain_solution_of_a_scan(easgd):
    lines = example("scans.py", "--scan", "16", "14", "--out", ".").strip().splitlines()[2:]
    plain, *cures = (float(line.split("|")[-2].strip(" %")) for line in lines)
    assert len(cures) == 3 and max(cures) < plain
    assert Path("tomography.png").exists()
