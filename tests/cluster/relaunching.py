"""What the tests of easgd-run share."""

import contextlib
import os
import signal
from pathlib import Path

import h5py

from jobs import ROWS, kill, wait_until

ENDLESS = 10 ** 6


def wrapped(*words):
    return [os.environ["EASGD"] + "-run", *map(str, words)]


def write_config(rows, epochs):
    Path("train.yaml").write_text(f"data: {rows}\nmodel: mlp\nhidden: 64,64\nbatch: 16\nepochs: {epochs}\n")


def processes_in(folder, part):
    """{process id: the words of its `cmdline` or `environ`} for those that work in a test's own folder."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").samefile(folder):
                found[int(process.name)] = (process / part).read_text(errors="replace").split("\0")
    return found


def tasks_in(folder):
    """{rank: process id}, under mpirun or srun."""
    return {int(word.partition("=")[2]): process for process, words in processes_in(folder, "environ").items()
            for word in words if word.startswith("PMIX_RANK=")}


def shorten(rows, accident):
    """An endless run cannot finish before its accident. Holds easgd-run back until the launcher has ended the
    ranks, gives the next launch a length, and returns that."""
    wrappers = [process for process, words in processes_in(".", "cmdline").items() if wrapped()[0] in words]
    kill(wrappers, signal.SIGSTOP)
    try:
        accident()
        wait_until(lambda: not tasks_in("."))
        with h5py.File("run.h5.checkpoint" if Path("run.h5.checkpoint").exists() else "run.h5") as saved:
            samples = saved["state"].attrs["dealt"] if "state" in saved else saved["center/samples"][-1]
        epochs = int(samples) // ROWS + 20
        write_config(rows, epochs)
    finally:
        kill(wrappers, signal.SIGCONT)
    return epochs
