"""Tests of what the project ships."""

import os
import subprocess
from pathlib import Path

import pytest

from cli.conftest import easgd  # noqa: F401


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def build():
    return Path(os.environ["EASGD"]).parent


@pytest.fixture(scope="session")
def run():
    """Runs a command that must succeed, under mpirun if ranks are given, and returns its output."""

    def run_command(*command, ranks=0, **variables):
        launcher = [os.environ.get("MPIEXEC", "mpirun"), "--oversubscribe", "-np", ranks] if ranks else []
        done = subprocess.run(list(map(str, [*launcher, *command])), capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, timeout=300,
                              env={**os.environ, **{name: str(value) for name, value in variables.items()}})
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run_command
