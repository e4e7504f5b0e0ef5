"""What the tests of lost work share: a folder's contents, and a job to interfere with."""

import contextlib
import signal
import subprocess
import time
from pathlib import Path

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def contents():
    """The bytes of every file under the working folder, and the target of every link."""
    return {str(path): path.readlink() if path.is_symlink() else path.read_bytes()
            for path in Path().rglob("*") if path.is_symlink() or path.is_file()}


def reset_signals():
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def running(command, **options):
    options.setdefault("preexec_fn", reset_signals)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, **options) as job:
        try:
            yield job
        finally:
            job.kill()


def wait_for(job, condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None and time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)
