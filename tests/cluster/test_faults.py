"""A run finishes unaided through a random fault. EASGD_FAULTS sets the number of runs, one of each kind by
default; each is seeded by its number."""
# Runs under: hosts --count 3

import contextlib
import os
import random
import re
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pytest

from cli.conftest import Program
from jobs import check_finished, kill, needs_two_hosts, ranks_in, wait_until
from relaunching import wrapped

pytestmark = needs_two_hosts

ROWS, TIMEOUT = 20_000, 10
# Undisturbed runs of 8 epochs have not settled, so their accuracy is a loose reference.
EPOCHS, TOLERANCE = (8, 0.04) if os.environ.get("EASGD_SANITIZED") else (60, 0.01)
# Ranks on each host. A lock matters only where two workers share it.
ACROSS = [(2, 2), (3, 2), (2, 1, 2)]
SHARING = [(3,), (1, 2)]
LOST, RELAUNCHED = "Going on without worker", "launching again"


def write_clusters(path, seed):
    """Each class is eight overlapping clusters, so that only a well-trained model is accurate."""
    centers = np.random.default_rng(0).standard_normal((32, 32))
    random = np.random.default_rng(seed)
    cluster = random.integers(0, len(centers), ROWS)
    with h5py.File(path, "w") as file:
        file["x"] = centers[cluster] + 1.5 * random.standard_normal((ROWS, 32))
        file["y"] = cluster % 4
    return path


@dataclass
class Work:
    arguments: list
    accuracy: float


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Training that takes a few seconds, and the median accuracy of three undisturbed runs."""
    folder = tmp_path_factory.mktemp("undisturbed")
    rows, held_out = write_clusters(folder / "train.h5", 1), write_clusters(folder / "test.h5", 2)
    arguments = ["train", rows, "--validate", held_out, "--model", "mlp", "--hidden", 512, "--l2", 0.001,
                 "--batch", 8, "--epochs", EPOCHS, "--checkpoint-every", 0.1, "--timeout", TIMEOUT]
    results = [Program().json(*arguments, "--force", ranks=ranks, cwd=folder) for ranks in (3, 4, 5)]
    return Work(arguments, np.median([result["validation_accuracy"] for result in results]))


def saved_share():
    """How much of the run its checkpoint holds."""
    with contextlib.suppress(OSError), h5py.File("run.h5.checkpoint", locking=False) as saved:
        return saved["state"].attrs["dealt"] / (EPOCHS * ROWS)
    return 0


class Job:
    """A run under the relauncher, in the test's folder."""

    def __init__(self, process, layout, chance):
        self.process, self.chance = process, chance
        self.worker = chance.randrange(sum(layout) - 1)
        self.host = f"node{chance.randint(1, len(layout))}"

    def log(self):
        return Path("job.log").read_text()

    def says(self, pattern):
        return re.search(pattern, self.log()) is not None

    def wait_for(self, pattern):
        wait_until(lambda: self.says(pattern) or self.process.poll() is not None)

    def signal(self, rank, number):
        kill([process for each, process in ranks_in(Path.cwd()).items() if each == rank], number)


# Each fault returns the words in which the log must name it.

def frozen(job):
    job.signal(job.worker + 1, signal.SIGSTOP)
    return [f"{LOST} {job.worker},"]


def sleeps_of(process):
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])


def frozen_with_a_lock(job):
    """Freezes one of two workers for moments, until the other is seen to wait."""
    ranks = ranks_in(Path.cwd())
    with contextlib.suppress(KeyError, OSError):  # the run has ended
        victim, other = ranks[1 + job.worker], ranks[2 - job.worker]
        while True:
            os.kill(victim, signal.SIGSTOP)
            before = sleeps_of(other)
            time.sleep(0.005)
            if sleeps_of(other) > before + 5:
                break
            os.kill(victim, signal.SIGCONT)
            time.sleep(0.002)
    return [*frozen(job), f"taken over from rank {job.worker + 1},"]


def frozen_and_woken(job):
    words = frozen(job)
    job.wait_for(LOST)
    time.sleep(job.chance.uniform(0, 0.3))
    job.signal(job.worker + 1, signal.SIGCONT)
    return [*words, f"Worker {job.worker} is back"]


def killed(job):
    job.signal(job.worker + 1, signal.SIGKILL)
    return [RELAUNCHED, "Resuming at step"]


def rank_0_killed(job):
    job.signal(0, signal.SIGKILL)
    return [RELAUNCHED, "Resuming at step"]


def link_down_and_back(job):
    subprocess.run(["link-down", job.host], check=True)
    job.wait_for(f"{LOST}|{RELAUNCHED}")
    time.sleep(job.chance.uniform(0, 0.5))
    subprocess.run(["link-up", job.host], check=True)
    return [f"{LOST}|{RELAUNCHED}|The run lost worker"]


def host_gone(job):
    subprocess.run(["kill-host", job.host], check=True)
    return [f"{LOST}|leaving out {job.host}"]


ANYWHERE = [(4,), *ACROSS]
LAYOUTS = {frozen: ANYWHERE, frozen_with_a_lock: SHARING, frozen_and_woken: ANYWHERE, killed: ANYWHERE,
           rank_0_killed: ANYWHERE, link_down_and_back: ACROSS, host_gone: ACROSS}
FAULTS = list(LAYOUTS)
RUNS = [pytest.param(number, fault, id=f"{number}-{fault.__name__}")
        for number in range(int(os.environ.get("EASGD_FAULTS", len(FAULTS))))
        for fault in [FAULTS[number % len(FAULTS)]]]


def disturb(easgd, start, work, fault, chance):
    """Runs the job to its end. Returns it, and the words that name its fault."""
    layout = chance.choice(LAYOUTS[fault])
    hosts = ",".join(f"node{number}:{ranks}" for number, ranks in enumerate(layout, 1))
    # Exchanging at every step, a worker spends much of its time with a lock.
    options = ["--tau", 1] if fault is frozen_with_a_lock else []
    command = wrapped("--grace", 2, "--stall", 15, os.environ.get("MPIEXEC", "mpirun"), "--host", hosts,
                      *easgd.command(*work.arguments, *options))
    Path("run.h5").unlink(missing_ok=True)
    job = Job(start(command), layout, chance)
    try:
        share = chance.uniform(0, 0.5)
        wait_until(lambda: saved_share() > share or job.process.poll() is not None)
        time.sleep(chance.uniform(0, 0.1))
        words = fault(job)
        assert job.process.wait(120) == 0
    finally:
        subprocess.run(["revive-host", job.host], check=True)
        print(*command, job.host, f"worker {job.worker}", "\n", job.log())
    return job, words


@pytest.mark.parametrize("number, fault", RUNS)
def test_a_run_finishes_unaided_and_names_its_fault(easgd, start, work, number, fault):
    chance = random.Random(number)
    # A fault can miss: the worker holds no lock, or the run ends first. That run must be right too.
    for _ in range(30 if fault is frozen_with_a_lock else 3):
        job, words = disturb(easgd, start, work, fault, chance)
        check_finished("run.h5", EPOCHS * ROWS)
        shown = easgd.json("show", "run.h5")
        assert shown["validation_accuracy"] == pytest.approx(work.accuracy, abs=TOLERANCE)
        # Ranks that were cut off from the launcher end by their own timeout.
        wait_until(lambda: not ranks_in(Path.cwd()), 3 * TIMEOUT if fault is link_down_and_back else 0)
        if all(map(job.says, words)):
            break
    else:
        pytest.fail(f"no log had all of {words}")
    if fault in (frozen, frozen_with_a_lock, frozen_and_woken):
        assert not job.says(RELAUNCHED)
        assert shown["worker_totals"][job.worker]["lost"] > 0
        assert fault is frozen_and_woken or shown["worker_totals"][job.worker]["absent"]
