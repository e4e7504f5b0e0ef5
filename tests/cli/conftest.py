"""Runs the program as a user does. Every test starts in an empty folder of its own."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest


class Program:
    """The easgd under test. ranks=0 runs it without mpirun."""

    def command(self, *arguments, ranks=0):
        mpirun = os.environ.get("MPIEXEC", "mpirun")
        launcher = [mpirun, "--oversubscribe", "-np", str(ranks)] if ranks else []
        return [*launcher, os.environ["EASGD"], *map(str, arguments)]

    def run(self, *arguments, ranks=0, status=0, timeout=120, **options):
        done = subprocess.run(self.command(*arguments, ranks=ranks), capture_output=True, text=True,
                              stdin=subprocess.DEVNULL, timeout=timeout, **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def interrupt(self, *arguments, number, once):
        """Sends the signal once that path exists, and expects it to end the program."""
        command = self.command(*arguments)
        with subprocess.Popen(command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as job:
            try:
                while job.poll() is None and not Path(once).exists():
                    time.sleep(0.002)
                job.send_signal(number)
                assert job.wait(60) == -number
            finally:
                job.kill()

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments, status=2, **options):
        """The one error message of a command that must fail."""
        lines = self.run(*arguments, status=status, **options).stderr.splitlines()
        errors = [line for line in lines if line.startswith("easgd: ")]
        assert len(errors) == 1, lines
        return errors[0]


@pytest.fixture
def easgd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Program()


@pytest.fixture
def public_data():
    """The folder of public files with known answers."""
    if not os.environ.get("EASGD_TEST_DATA"):
        pytest.skip("EASGD_TEST_DATA is not set")
    return Path(os.environ["EASGD_TEST_DATA"])
