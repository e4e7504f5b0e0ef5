"""Jobs across two hosts, and on hosts that are short of space."""
# Runs under: hosts

import contextlib
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from jobs import ROWS, check_finished, check_opens, needs_two_hosts, parameters, training, wait_until

pytestmark = needs_two_hosts


def run_across(*command, hosts="node1:3,node2:3"):
    done = subprocess.run([os.environ.get("MPIEXEC", "mpirun"), "--host", hosts, *map(str, command)],
                          capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@contextlib.contextmanager
def small_disk(folder, size):
    Path(folder).mkdir(exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_the_ranks_are_on_two_hosts():
    assert sorted(run_across("hostname").stdout.split()) == 3 * ["node1"] + 3 * ["node2"]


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


def test_a_deterministic_run_has_two_levels_and_resumes_to_the_same_bits(easgd, rows):
    job = training(rows, 30, "--deterministic")
    run_across(*easgd.command(*job, "--out", "whole.h5"))
    run_across(*easgd.command(*job, "--max-time", 1e-3))
    assert check_opens("run.h5") == "stopped"
    run_across(*easgd.command(*job, "--resume", "--max-time", 1e-3))
    run_across(*easgd.command(*job, "--resume", "--max-time", 1000))
    check_finished("run.h5", 30 * ROWS)
    assert parameters("run.h5") == parameters("whole.h5")
    assert [host["bits"] for host in easgd.json("show", "run.h5")["host_totals"]] == [4, 4]


def test_a_model_of_more_fragments_than_slots_learns_as_on_one_host(easgd):
    with h5py.File("wide.h5", "w") as file:
        file["x"] = np.random.default_rng(1).standard_normal((64, 2000))
        file["y"] = np.arange(64) % 2
    job = ("train", "wide.h5", "--model", "mlp", "--hidden", 2500, "--precision", "float64", "--batch", 8,
           "--epochs", 4, "--force")
    for options in (), ("--deterministic",):
        run_across(*easgd.command(*job, *options), hosts="node1:2,node2:1")
        assert easgd.json("predict", "run.h5", "wide.h5")["accuracy"] == 1


def test_hosts_that_share_large_files_read_only_the_rows_that_they_lease(easgd):
    random = np.random.default_rng(1)
    with h5py.File("large.h5", "w") as file:
        file["x"] = x = random.integers(0, 256, (70_000, 4096), np.uint8)
        file["y"] = x[:, 0] > 127
    job = ("train", "large.h5", "--lr", 0.001, "--epochs", 0.2, "--force")
    assert ", streamed" in run_across(*easgd.command(*job), hosts="node1:2,node2:1").stderr
    assert " in memory" in easgd.run(*job, ranks=3).stderr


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
