"""A run survives being killed, read and started twice. EASGD_KILLS sets the number of kills."""

import os
import random
import signal
import time
from pathlib import Path

import h5py
import pytest

from jobs import (ROWS, check_finished, check_opens, kill, kill_ranks, parameters, ranks_in, training,
                  wait_until)

KILLS = int(os.environ.get("EASGD_KILLS", 6))
EPOCHS = 4 if os.environ.get("EASGD_SANITIZED") else 60
ENDLESS = 10 ** 6
RUN = Path("run.h5")
CHECKPOINT = Path("run.h5.checkpoint")


def start_and_time(start, command):
    """Starts a job of three ranks. Returns it, and the time at which it claimed its output."""
    job = start(command)
    wait_until(lambda: Path("run.h5.lock").exists() or job.poll() is not None)
    return job, time.monotonic()


@pytest.mark.parametrize("options", [[], ["--deterministic"]], ids=["free", "deterministic"])
def test_a_killed_run_opens_and_resumes(easgd, start, rows, tmp_path, options):
    arguments = training(rows, EPOCHS, "--resume", *options)
    command = easgd.command(*arguments, ranks=3)
    job, began = start_and_time(start, command)
    assert job.wait(120) == 0, Path("job.log").read_text()
    duration = time.monotonic() - began
    undisturbed = parameters(RUN)

    chance = random.Random(len(options))
    kills = 0
    while kills < KILLS / 2:
        RUN.unlink()
        job, _ = start_and_time(start, command)
        ranks = ranks_in(tmp_path)
        time.sleep(chance.uniform(0, duration))
        if len(ranks) == 3 and job.poll() is None:
            kill([[ranks[chance.choice([1, 2])]], [ranks[0]], [*ranks.values(), job.pid]][kills % 3])
        if job.wait(60) == 0:
            duration *= 0.8  # it ended first, so the first run was slowed by something else
            continue
        kill_ranks(tmp_path)
        kills += 1

        status = check_opens(RUN) if RUN.exists() else "running"
        assert status in ("running", "stopped", "finished")
        saved = CHECKPOINT.exists() and status != "finished"
        resumed = "Resuming at step" in easgd.run(*arguments, ranks=3).stderr
        assert resumed or not saved
        check_finished(RUN, EPOCHS * ROWS)
        if options:
            assert parameters(RUN) == undisturbed


def test_a_reader_neither_blocks_the_run_nor_sees_it_change(easgd, start, rows):
    job = start(easgd.command(*training(rows, ENDLESS), ranks=3))
    wait_until(lambda: RUN.exists() and CHECKPOINT.exists())
    with h5py.File(RUN) as held:
        steps = held["center/steps"][:].tolist()
        job.send_signal(signal.SIGUSR1)
        assert job.wait(60) == 75, Path("job.log").read_text()
        assert check_opens(RUN) == "stopped"
        with h5py.File(RUN) as held_too:
            samples = held_too["center/samples"][-1]
            assert easgd.json(*training(rows, ENDLESS, "--resume", "--max-time", 0.5))["samples"] > samples
        assert held["center/steps"][:].tolist() == steps


@pytest.mark.parametrize("option", ["--resume", "--force"])
def test_a_second_job_on_one_output_is_refused(easgd, start, rows, option):
    job = start(easgd.command(*training(rows, ENDLESS)))
    wait_until(CHECKPOINT.exists)
    assert str(job.pid) in easgd.refusal(*training(rows, 1, option), ranks=2)
    job.send_signal(signal.SIGUSR1)
    assert job.wait(60) == 75
    assert check_opens(RUN) == "stopped"
