"""easgd-run under plain mpirun, when a whole host goes."""
# Runs under: hosts

import subprocess
from pathlib import Path

import pytest

from jobs import ROWS, check_finished, needs_two_hosts, wait_until
from relaunching import ENDLESS, shorten, wrapped, write_config

pytestmark = needs_two_hosts


@pytest.mark.parametrize("host", ["node1", "node2"])
def test_a_run_finishes_on_the_host_that_is_left(easgd, rows, start, host):
    """Rank 0 and its lock are on node1."""
    write_config(rows, ENDLESS)
    job = start(wrapped("--stall", 5, "--grace", 5, "mpirun", "--host", "node1:2,node2:2", "-np", 4,
                        *easgd.command("train", "train.yaml", "--checkpoint-every", 0.1)))
    wait_until(Path("run.h5.checkpoint").exists)
    try:
        epochs = shorten(rows, lambda: subprocess.run(["kill-host", host], check=True))
        assert job.wait(200) == 0, Path("job.log").read_text()
    finally:
        subprocess.run(["revive-host", host], check=True)
    assert f"leaving out {host}" in Path("job.log").read_text()
    check_finished("run.h5", epochs * ROWS)
