"""What the cluster tests share: a small training job, its processes, and the checks of its run file."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

ROWS = 4000

needs_two_hosts = pytest.mark.skipif(not os.environ.get("ON_HOST"), reason="run it under tests/cluster/hosts")


def write_rows(path):
    random = np.random.default_rng(1)
    labels = random.integers(0, 4, ROWS)
    with h5py.File(path, "w") as file:
        file["x"] = random.standard_normal((4, 32))[labels] + random.standard_normal((ROWS, 32))
        file["y"] = labels
    return path


def training(rows, epochs, *options):
    """The arguments of a job that spends much of its time saving, so that accidents meet it there."""
    return ["train", rows, "--model", "mlp", "--hidden", "64,64", "--batch", 16, "--epochs", epochs,
            "--checkpoint-every", 0.02, *options]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def ranks_in(folder):
    """{rank: process id} of the live MPI ranks that work in a test's own folder."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").samefile(folder):
                for entry in (process / "environ").read_bytes().split(b"\0"):
                    if entry.startswith(b"OMPI_COMM_WORLD_RANK="):
                        found[int(entry.partition(b"=")[2])] = int(process.name)
    return found


def kill(processes, number=signal.SIGKILL):
    for process in processes:
        with contextlib.suppress(ProcessLookupError):
            os.kill(process, number)


def kill_ranks(folder):
    kill(ranks_in(folder).values())
    wait_until(lambda: not ranks_in(folder))


def check_opens(path):
    """The run file is whole, to h5py and to h5dump. Returns its status."""
    subprocess.run(["h5dump", path], check=True, stdout=subprocess.DEVNULL)
    with h5py.File(path) as file:
        for group in ("center", "workers"):
            assert len({len(column[:]) for column in file[group].values()}) == 1
        status = file.attrs["status"]
    return status.decode() if isinstance(status, bytes) else status


def check_finished(path, samples):
    """The run took each row once an epoch, has one continuous trace, and left only its run file."""
    assert check_opens(path) == "finished"
    with h5py.File(path) as file:
        assert file["center/samples"][-1] == samples
        for name in ("samples", "steps", "seconds"):
            assert (np.diff(file["center"][name][:]) >= 0).all(), name
        assert file["center/train_loss"][-1] < 0.5
    assert [other.name for other in Path(path).parent.glob(f"*{Path(path).name}?*")] == []


def parameters(path):
    with h5py.File(path) as file:
        return file["model/parameters"][:].tobytes()
