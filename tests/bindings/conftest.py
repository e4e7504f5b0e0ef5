"""The tests of the Python package take it from the build that $EASGD lies in.

Those in this folder need only what the other tests do. Those in python/ need the packages of
scripts/python-environment, and are run by `.ci/run bindings`.
"""

import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from cli.conftest import Program
from project.conftest import build, checkout, run  # noqa: F401

PACKAGE = str(Path(os.environ["EASGD"]).parent / "python")
sys.path.insert(0, PACKAGE)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", PACKAGE)


def pytest_runtest_setup():
    if "EASGD_SANITIZED" in os.environ:
        pytest.skip("Python cannot load a sanitized library")


@pytest.fixture(scope="session")
def program():
    return Program()


class Script:
    """Python text that runs in the background. ranks=0 runs it without mpirun."""

    def __init__(self, text, *arguments, ranks=0, launcher=()):
        Path("script.py").write_text(textwrap.dedent(text))
        mpirun = [os.environ.get("MPIEXEC", "mpirun"), "--oversubscribe", "-np", ranks] if ranks else []
        command = [*(launcher or mpirun), sys.executable, "script.py", *arguments]
        with open("script.log", "w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log,
                                            stderr=log,
                                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def wait_for(self, *paths):
        deadline = time.monotonic() + 120
        while not all(Path(path).exists() for path in paths):
            assert self.process.poll() is None and time.monotonic() < deadline, Path("script.log").read_text()
            time.sleep(0.01)

    def output(self, status=0):
        """A status of None stands for any failure."""
        found = self.process.wait(120)
        printed = Path("script.log").read_text()
        assert found != 0 if status is None else found == status, printed
        return printed


@pytest.fixture
def script():
    started = []

    def start(*arguments, **options):
        started.append(Script(*arguments, **options))
        return started[-1]

    yield start
    for each in started:
        each.process.terminate()
        each.process.wait()
