"""Submits the files of slurm/ as they are, changing only their sizes."""
# Runs under: hosts --slurm

import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from jobs import ROWS, check_finished, check_opens, kill, needs_two_hosts, wait_until
from relaunching import ENDLESS, shorten, tasks_in, write_config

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


def test_one_node(easgd, rows):
    write_config(rows, 2)
    assert Job("train.sbatch", ["--ntasks-per-node=3"], "train.yaml").end_state() == "COMPLETED"
    check_finished("run.h5", 2 * ROWS)


@pytest.mark.parametrize("script", ["train-nodes.sbatch", "train.sbatch"])
def test_a_job_warned_of_its_time_limit_requeues_and_finishes(easgd, rows, script):
    """The job cannot end before the warning. It gets a length while it waits in the queue again."""
    write_config(rows, 10 ** 6)
    job = Job(script, TWO_NODES, "train.yaml", "--checkpoint-every", 0.1)
    wait_until(Path("run.h5.checkpoint").exists)
    partition = f"PartitionName={job.field('Partition')}"
    slurm("scontrol", "update", partition, "State=DOWN")
    try:
        slurm("scancel", "--signal=USR1", "--batch", job.id)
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


@pytest.mark.parametrize("script, rank", [("train-nodes.sbatch", 0), ("train-nodes.sbatch", 3),
                                          ("train.sbatch", 2)])
def test_a_job_whose_task_is_killed_launches_again_and_finishes(easgd, rows, script, rank):
    write_config(rows, ENDLESS)
    job = Job(script, TWO_NODES, "train.yaml", "--checkpoint-every", 0.1)
    wait_until(Path("run.h5.checkpoint").exists)
    epochs = shorten(rows, lambda: kill([tasks_in(Path.cwd())[rank]]))
    assert job.end_state() == "COMPLETED"
    assert job.field("RestartCnt") == "0" and "Resuming at step" in job.log()
    check_finished("run.h5", epochs * ROWS)


def test_the_last_task_of_an_array_requeues_itself_alone(easgd, rows):
    write_config(rows, ENDLESS)
    Path("task.sbatch").write_text('#!/bin/bash\n[[ $SLURM_ARRAY_TASK_ID == 1 ]] || exec sleep 600\n'
                                   f'exec bash {SCRIPTS}/train-nodes.sbatch train.yaml\n')
    array = slurm("sbatch", "--parsable", "--requeue", "--array=0-1", "--ntasks=2", "task.sbatch")

    def restarts(task):
        return slurm("squeue", "--noheader", f"--jobs={array}_{task}", "--Format=RestartCnt")

    try:
        wait_until(Path("run.h5").exists)
        slurm("scancel", "--signal=USR1", "--batch", f"{array}_1")
        wait_until(lambda: restarts(1) == "1")
        assert restarts(0) == "0"
    finally:
        slurm("scancel", array)


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_task_farm_trains_once_a_task(easgd, rows, shell):
    slurm("srun", "--mpi=none", "--ntasks=2", shell, "-c",
          f"$EASGD train {rows} --epochs 1 --out run$SLURM_PROCID.h5")
    assert check_opens("run0.h5") == check_opens("run1.h5") == "finished"
    for wiring in ("none", "pmix"):
        shown = slurm("srun", f"--mpi={wiring}", "--ntasks=2", shell, "-c",
                      "$EASGD show --json run$SLURM_PROCID.h5")
        assert "run0.h5" in shown and "run1.h5" in shown


def test_commands_typed_in_an_interactive_step_run(easgd, rows):
    terminal, inner = os.openpty()
    subprocess.run(["srun", "--mpi=pmix", "--ntasks=4", "--pty", "bash", "-c",
                    f"[ -t 0 ] || exit 0; $EASGD train {rows} --epochs 1 && $EASGD show run.h5 >shown; exit"],
                   stdin=inner, stdout=inner, stderr=inner, timeout=120, check=True)
    os.close(terminal)
    os.close(inner)
    assert "finished" in Path("shown").read_text()


@pytest.mark.skipif(not shutil.which("mpiexec.mpich"), reason="MPICH is not installed")
def test_the_ranks_of_mpichs_launcher_are_told_from_slurms_tasks(easgd):
    """Only rank 0 answers. Slurm sees one task, the launcher's proxy, and calls all three its task 0."""
    slurm("sbatch", "--wait", "--ntasks=3", "--output=log", "--wrap", "mpiexec.mpich -n 3 $EASGD --version")
    assert Path("log").read_text().count("easgd ") == 1


@pytest.mark.parametrize("script", ["train-nodes.sbatch", "train.sbatch"])
def test_a_job_whose_node_dies_finishes_on_the_other(easgd, rows, script):
    write_config(rows, ENDLESS)
    job = Job(script, TWO_NODES, "train.yaml", "--checkpoint-every", 0.1)
    wait_until(Path("run.h5.checkpoint").exists)

    def lose_node():
        slurm("kill-host", "node2")
        slurm("scontrol", "update", "NodeName=node2", "State=DOWN", "Reason=silent")

    try:
        epochs = shorten(rows, lose_node)
        assert job.end_state() == "COMPLETED"
    finally:
        slurm("revive-host", "node2")
        slurm("on-host", "node2", "slurmd")
        subprocess.run(["scontrol", "update", "NodeName=node2", "State=RESUME"])
    assert "leaving out node2" in job.log()
    check_finished("run.h5", epochs * ROWS)
