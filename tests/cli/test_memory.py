"""Rank 0 holds a few copies of the model, however many workers there are."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(bool(os.environ.get("EASGD_SANITIZED")), reason="sanitizers take memory")

HIDDEN, MODEL_BYTES = "2500,2500", 4 * 2500 * 2500

# Runs a command, and leaves the peak of its resident memory in a file.
MEASURE = """import resource, subprocess, sys
status = subprocess.run(sys.argv[1:]).returncode
open("peak", "w").write(str(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)"""


def peak_of_rank_0(easgd, workers, hidden, *options):
    job = ["train", "a.h5", "--activation", "relu", "--hidden", hidden, "--batch", 4, "--steps", 16, *options]
    *launcher, program = easgd.command(ranks=1)
    words = [program, *map(str, job)]
    subprocess.run([*launcher, sys.executable, "-c", MEASURE, *words, ":", "-np", str(workers), *words],
                   check=True, timeout=300)
    return int(Path("peak").read_text())


@pytest.mark.parametrize("workers", [2, 4])
def test_rank_0_checkpoints_and_resumes_in_under_six_models(easgd, workers):
    easgd.run("generate", "linear", "--rows", 64, "--features", 3, "--out", "a.h5")
    without_model = peak_of_rank_0(easgd, workers, 8, "--out", "small.h5")
    stopped = peak_of_rank_0(easgd, workers, HIDDEN, "--l2", 1e-6, "--max-time", 1e-6)
    assert len(list(Path().glob("run.h5.checkpoint.part-*"))) == workers
    resumed = peak_of_rank_0(easgd, workers, HIDDEN, "--resume")
    assert 3 * MODEL_BYTES < max(stopped, resumed) - without_model < 5.5 * MODEL_BYTES


def test_a_host_without_the_memory_for_its_ranks_is_refused_before_any_work(easgd):
    """One copy of the model fits under the limit, and a lone process's six more do not."""
    easgd.run("generate", "linear", "--rows", 64, "--features", 3, "--out", "a.h5")
    limit = 1 << 30
    message = easgd.refusal("train", "a.h5", "--model", "mlp", "--hidden", "6500,6500", "--optimizer", "adam",
                            "--lr", 0.001, "--clip", 1, "--steps", 4, status=1,
                            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
    assert "copies of the model" in message and os.listdir() == ["a.h5"]
