"""An old output survives whatever happens to the job that is to replace it."""

import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import pytest
from folders import ENDING_SIGNALS, contents, reset_signals, running, wait_for

ENDLESS = ["train", "a.h5", "--lr", 0.001, "--epochs", 1e9]
CHECKPOINT = Path("run.h5.checkpoint")


@pytest.fixture(autouse=True)
def data(easgd):
    easgd.run("generate", "linear", "--rows", 300, "--features", 3, "--out", "a.h5")


def status(path="run.h5"):
    with h5py.File(path) as file:
        return file.attrs["status"]


# The command that makes the old output, and what turns it into one that takes a while.
JOBS = {
    "train": ("train a.h5", "--lr 0.001 --epochs 1e9 --checkpoint-every 0.02"),
    "search": ("search a.h5 --strategy grid", "--epochs 3000"),
    "solve": ("solve a.h5 --export x.csv", "--method averaged --steps 1e15 --tol 1e-14"),
    "import": ("import big.csv --out shards", "--seed 2"),
    "generate shards": ("generate linear --features 1 --out shards", "--rows 1e7"),
    "generate table": ("generate linear --features 1 --out made.csv", "--rows 1e7"),
    "predict": ("predict model.h5 big.csv --out p.csv", ""),
    "plot": ("plot model.h5 --out p.svg", "--title New"),
}


@pytest.mark.parametrize("name", JOBS)
def test_an_interrupted_command_loses_nothing(easgd, name):
    first, more = (words.split() for words in JOBS[name])
    easgd.run("train", "a.h5", "--out", "model.h5")
    if "big.csv" in first:
        easgd.run("generate", "linear", "--rows", 10**5, "--features", 3, "--out", "big.csv")
        easgd.run("train", "big.csv", "--steps", 1, "--lr", 1e-9, "--out", "model.h5", "--force")
    easgd.run(*first)
    old = contents()
    moments = [0.005, 0.02, 0.04, 0.08, 0.15, 0.3]
    for delay, number in zip(moments, [*ENDING_SIGNALS, signal.SIGKILL, signal.SIGINT, signal.SIGKILL]):
        with running(easgd.command(*first, *more, "--force")) as job:
            time.sleep(delay)
            job.send_signal(number)
            job.wait(60)
        now = contents()
        if job.returncode == 0 or (name in ("import", "predict", "plot") and now != old):
            # The signal may have come after the last write; then the output is whole.
            easgd.run(*first, *more, "--force")
            whole = contents()
            assert all(now[path] == old[path] or len(now[path]) == len(whole[path]) for path in old)
            old = whole
        else:
            for path in old:
                assert old[path] in (now.get(path), now.get(f"{path}.replaced")), (path, delay, number)
    easgd.run(*first, "--force")
    assert contents().keys() == old.keys()


@pytest.mark.parametrize("number", ENDING_SIGNALS)
@pytest.mark.parametrize("command", ["train", "search", "solve"])
def test_a_signal_in_loading_ends_the_job_at_once(easgd, command, number):
    easgd.run(command, "a.h5", "--out", "old.h5")
    # Nothing ever writes to the pipe, so the job would wait for its rows for ever.
    os.mkfifo("rows.csv")
    old = contents()
    with running(easgd.command(command, "rows.csv", "--out", "old.h5", "--force")) as job:
        wait_for(job, lambda: Path("old.h5.lock").exists() and Path("old.h5.lock").stat().st_size)
        time.sleep(0.02)
        job.send_signal(number)
        assert job.wait(60) == -number
    assert contents() == old


@pytest.mark.parametrize("first, second, ranks", [
    ("train", "train --lr 1e6 --force", 0), ("train", "train --lr 1e6 --force", 3),
    ("train", "train --lr 1e6 --epochs 1e5 --resume", 0),
    ("search", "search --strategy grid --rates 1e6 --optimizer sgd --force", 0),
])
def test_a_job_that_diverges_leaves_the_old_output(easgd, first, second, ranks):
    easgd.run(first, "a.h5")
    old = contents()
    assert "still holds what it held" in easgd.run(*second.split(), "a.h5", ranks=ranks, status=3).stderr
    assert contents() == old


def test_a_replaced_run_goes_once_the_new_one_is_finished(easgd):
    easgd.run(*ENDLESS, "--max-time", 0.01)
    old = contents()
    assert "run.h5.replaced" in easgd.run(*ENDLESS, "--max-time", 0.01, "--force").stderr
    assert Path("run.h5.replaced.checkpoint").read_bytes() == old["run.h5.checkpoint"]
    second = contents()
    easgd.run(*ENDLESS, "--max-time", 0.01, "--force")
    assert [Path(f"run.h5.replaced{n}").read_bytes() for n in ("", 2)] == [old["run.h5"], second["run.h5"]]
    easgd.run("train", "a.h5", "--force")
    assert sorted(os.listdir()) == ["a.h5", "run.h5"]


def test_a_hangup_saves_and_stops_but_not_under_nohup(easgd):
    def nohup():
        reset_signals()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    with running(easgd.command(*ENDLESS)) as job:
        wait_for(job, Path("run.h5").exists)
        job.send_signal(signal.SIGHUP)
        assert job.wait(60) == 75 and CHECKPOINT.exists() and status() == "stopped"
    with running(easgd.command(*ENDLESS, "--resume"), preexec_fn=nohup) as job:
        wait_for(job, lambda: status() == "running")
        job.send_signal(signal.SIGHUP)
        published = Path("run.h5").read_bytes()
        wait_for(job, lambda: Path("run.h5").read_bytes() != published)
        assert status() == "running"


def test_a_closed_log_pipe_saves_and_stops(easgd):
    with running(easgd.command(*ENDLESS), stderr=subprocess.PIPE) as job:
        wait_for(job, Path("run.h5").exists)
        job.stderr.close()
        assert job.wait(60) == 75 and CHECKPOINT.exists() and status() == "stopped"


def test_a_run_outlasts_a_folder_that_is_away(easgd):
    Path("out").mkdir()
    with running(easgd.command(*ENDLESS, "--checkpoint-every", 0.02, "--out", "out/run.h5")) as job:
        wait_for(job, ("out" / CHECKPOINT).exists)
        Path("out").rename("away")
        time.sleep(0.3)
        job.terminate()
        time.sleep(0.3)
        Path("away").rename("out")
        assert job.wait(60) == 75 and status("out/run.h5") == "stopped"


def test_no_command_writes_over_a_live_run_by_any_name(easgd):
    with running(easgd.command(*ENDLESS)) as job:
        wait_for(job, Path("run.h5").exists)
        Path("link.h5").symlink_to("run.h5")
        assert easgd.json("show", "link.h5")["status"] == "running"
        others = [subprocess.Popen(easgd.command(*words.split(), "--out", "link.h5", "--force"), text=True,
                                   stderr=subprocess.PIPE)
                  for words in ["train a.h5", "solve a.h5", "generate linear", "predict run.h5.copy a.h5"]]
        for other in others:
            assert f"process {job.pid}" in other.communicate()[1] and other.returncode == 2
