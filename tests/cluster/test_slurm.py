"""Submits the files of slurm/ as they are, changing only their sizes."""

import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from jobs import ROWS, check_finished, check_opens, needs_two_hosts, wait_until

pytestmark = needs_two_hosts
SCRIPTS = Path(__file__).resolve().parents[2] / "slurm"
TWO_NODES = ["--nodes=2", "--ntasks-per-node=2"]


def slurm(*command):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True,
                          stdin=subprocess.DEVNULL, timeout=120).stdout.strip()


class Job:
    def __init__(self, script, sizes, *arguments):
        self.id = slurm("sbatch", "--parsable", *sizes, SCRIPTS / script, *arguments)

    def field(self, name):
        return slurm("squeue", "--noheader", "--states=all", f"--jobs={self.id}", f"--Format={name}")

    def log(self):
        return Path(f"slurm-{self.id}.out").read_text()

    def end_state(self):
        wait_until(lambda: self.field("State") in ("COMPLETED", "FAILED", "CANCELLED"), 300)
        print(self.log())
        return self.field("State")


def write_config(rows, epochs):
    Path("train.yaml").write_text(f"data: {rows}\nmodel: mlp\nhidden: 64,64\nbatch: 16\nepochs: {epochs}\n")


def test_one_node(easgd, rows):
    write_config(rows, 2)
    assert Job("train.sbatch", ["--ntasks-per-node=3"], "train.yaml").end_state() == "COMPLETED"
    check_finished("run.h5", 2 * ROWS)


@pytest.mark.parametrize("script, whom", [("train-nodes.sbatch", []), ("train.sbatch", ["--batch"])])
def test_a_job_warned_of_its_time_limit_requeues_and_finishes(easgd, rows, script, whom):
    """The job cannot end before the warning. It gets a length while it waits in the queue again."""
    write_config(rows, 10 ** 6)
    job = Job(script, TWO_NODES, "train.yaml", "--checkpoint-every", 0.1)
    wait_until(Path("run.h5.checkpoint").exists)
    partition = f"PartitionName={job.field('Partition')}"
    slurm("scontrol", "update", partition, "State=DOWN")
    try:
        slurm("scancel", "--signal=USR1", *whom, job.id)
        wait_until(lambda: job.field("State") == "PENDING")
        assert check_opens("run.h5") == "stopped"
        with h5py.File("run.h5.checkpoint") as saved:
            epochs = 2 * saved["state"].attrs["dealt"] // ROWS + 100
        write_config(rows, epochs)
    finally:
        slurm("scontrol", "update", partition, "State=UP")
    assert job.end_state() == "COMPLETED"
    assert job.field("RestartCnt") == "1"
    assert "Resuming at step" in job.log()
    check_finished("run.h5", epochs * ROWS)
    with h5py.File("run.h5") as file:
        assert set(file["workers/worker"][:]) == {0, 1, 2}


def test_a_cancelled_job_saves_and_stays_cancelled(easgd, rows):
    write_config(rows, 10 ** 6)
    job = Job("train-nodes.sbatch", TWO_NODES, "train.yaml", "--checkpoint-every", 0.1)
    wait_until(Path("run.h5.checkpoint").exists)
    slurm("scancel", job.id)
    assert job.end_state() == "CANCELLED"
    assert check_opens("run.h5") in ("stopped", "running")


def test_a_job_with_bad_input_fails_and_is_not_requeued(easgd):
    job = Job("train.sbatch", TWO_NODES, "missing.yaml")
    assert job.end_state() == "FAILED"
    assert job.field("RestartCnt") == "0"


def test_separate_one_rank_jobs_are_refused(easgd, rows):
    done = subprocess.run(["srun", "--mpi=none", *TWO_NODES, *easgd.command("train", rows)], text=True,
                          capture_output=True, stdin=subprocess.DEVNULL, timeout=120)
    assert done.returncode != 0 and "--mpi=pmix" in done.stderr, done.stderr
    assert not Path("run.h5").exists()


def test_solve(easgd):
    random = np.random.default_rng(1)
    matrix, right = random.standard_normal((500, 20)), random.standard_normal(500)
    np.save("A.npy", matrix)
    np.save("b.npy", right)
    job = Job("solve.sbatch", TWO_NODES, "A.npy", "--rhs", "b.npy", "--out", "x.h5")
    assert job.end_state() == "COMPLETED"
    with h5py.File("x.h5") as file:
        assert file["solution"][:] == pytest.approx(np.linalg.lstsq(matrix, right, rcond=None)[0], abs=1e-9)


def test_search(easgd, rows):
    job = Job("search.sbatch", ["--nodes=2", "--ntasks=4"], rows, "--epochs", 2, "--json")
    assert job.end_state() == "COMPLETED"
    assert '"best_lr"' in job.log()
