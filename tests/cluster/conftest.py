"""Jobs that run in the background while a test interferes with them."""

import subprocess

import pytest

from cli.conftest import easgd  # noqa: F401
from jobs import kill_ranks, write_rows


@pytest.fixture(scope="session")
def rows(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "rows.h5")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a command with its output in job.log, and ends it when the test ends."""
    # A killed mpirun leaves its files behind, so they go in the test's folder.
    for name in ("TMPDIR", "OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_btl_sm_backing_directory"):
        monkeypatch.setenv(name, str(tmp_path))
    started = []

    def start_job(command):
        with open(tmp_path / "job.log", "w") as log:
            started.append(subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL, stdout=log,
                                            stderr=log))
        return started[-1]

    yield start_job
    for job in started:
        job.kill()
        job.wait()
    kill_ranks(tmp_path)
