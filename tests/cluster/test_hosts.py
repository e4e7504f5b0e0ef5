"""Jobs across two hosts, and on hosts that are short of space."""
# Runs under: hosts

import contextlib
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from jobs import ROWS, check_finished, check_opens, needs_two_hosts, training, wait_until

pytestmark = needs_two_hosts
ACROSS = [os.environ.get("MPIEXEC", "mpirun"), "--host", "node1:3,node2:3"]


def run_across(*command):
    done = subprocess.run([*ACROSS, *map(str, command)], capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def small_disk(folder, size):
    Path(folder).mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_the_ranks_are_on_two_hosts():
    assert sorted(run_across("hostname").split()) == 3 * ["node1"] + 3 * ["node2"]


def test_exchanges_conserve_the_sum_of_center_and_workers():
    run_across(Path(os.environ["EASGD"]).parent / "tests" / "test_exchange")


def test_both_levels_conserve_it_and_outlast_a_silent_worker():
    run_across(Path(os.environ["EASGD"]).parent / "tests" / "test_tree")


def test_a_slow_monitor_holds_up_no_remote_worker():
    run_across(Path(os.environ["EASGD"]).parent / "tests" / "test_callbacks")


def test_training_needs_no_flags_and_resumes_on_one_host(easgd, rows):
    run_across(*easgd.command(*training(rows, 10 ** 6, "--max-time", 0.5)))
    assert check_opens("run.h5") == "stopped"
    with h5py.File("run.h5") as file:
        assert file.attrs["transport"] in ("tree", b"tree")
        steps = file["center/steps"][-1]
    resumed = easgd.run(*training(rows, 10 ** 6, "--resume", "--max-time", 0.2), ranks=3)
    assert f"Resuming at step {steps}," in resumed.stderr


def test_a_full_disk_ends_the_run_and_loses_nothing(easgd, start, rows):
    output = ["--out", "disk/run.h5", "--resume"]
    with small_disk("disk", "8m"):
        job = start(easgd.command(*training(rows, 10 ** 6, *output), ranks=3))
        wait_until(lambda: Path("disk/run.h5").exists() and Path("disk/run.h5.checkpoint").exists())
        with open("disk/ballast", "wb", buffering=0) as ballast:
            # Each save frees the file that it replaces, so keep filling.
            while job.poll() is None:
                with contextlib.suppress(OSError):
                    ballast.write(bytes(8 << 20))
        errors = [line for line in Path("job.log").read_text().splitlines() if line.startswith("easgd: ")]
        assert job.returncode == 1 and len(errors) == 1 and "No space left" in errors[0], errors
        assert check_opens("disk/run.h5") in ("running", "failed")

        Path("disk/ballast").unlink()
        with h5py.File("disk/run.h5.checkpoint") as saved:
            epochs = 2 * saved["state"].attrs["dealt"] // ROWS + 10
        assert "Resuming at step" in easgd.run(*training(rows, epochs, *output), ranks=3).stderr
        check_finished("disk/run.h5", epochs * ROWS)


@pytest.mark.parametrize("options", [[], ["--transport", "rma"]], ids=["default", "rma"])
def test_a_center_larger_than_dev_shm_trains(easgd, options):
    with h5py.File("wide.h5", "w") as file:
        file["x"] = np.random.default_rng(1).standard_normal((16, 3000))
        file["y"] = np.arange(16) % 2
    with small_disk("/dev/shm", "16m"):
        result = easgd.json("train", "wide.h5", "--model", "mlp", "--hidden", 2000, "--lr", 0.001,
                            "--steps", 8, *options, ranks=3)
    assert result["status"] == "finished"
