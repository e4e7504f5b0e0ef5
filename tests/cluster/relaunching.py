"""What the tests of easgd-run share."""

import contextlib
import os
from pathlib import Path

import h5py

from jobs import ROWS

ENDLESS = 10 ** 6


def wrapped(*words):
    return [os.environ["EASGD"] + "-run", *map(str, words)]


def shorten(set_epochs, accident):
    """An endless run cannot finish before its accident. Gives its next launch a length, and returns that."""
    with h5py.File("run.h5") as run:
        epochs = 2 * int(run["center/samples"][-1]) // ROWS + 150
    set_epochs(epochs)
    accident()
    return epochs


def tasks_in(folder):
    """{rank: process id} of the ranks that work in a test's own folder, under mpirun or srun."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").samefile(folder) and (process / "exe").samefile(os.environ["EASGD"]):
                for entry in (process / "environ").read_bytes().split(b"\0"):
                    if entry.startswith(b"PMIX_RANK="):
                        found[int(entry.partition(b"=")[2])] = int(process.name)
    return found
