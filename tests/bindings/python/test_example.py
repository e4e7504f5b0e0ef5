"""examples/python/transformer.py under mpirun, and slurm/python.sbatch on two private hosts."""

import re
import subprocess
import sys
from pathlib import Path

import easgd
import pytest

# Submits the example, and beside it a run that can end only once it has been warned and has queued again.
SUBMIT = """
    submit() { sbatch --parsable --nodes=2 --ntasks-per-node=2 --output="$1.log" "$0" "$2"; }
    ended() { [[ $(squeue --noheader --states=all --jobs="$1" --format=%T) =~ COMPLETED|FAILED|CANCELLED ]]; }
    warned=$(submit warned warned.py)
    until [[ -e warned.h5 ]] || ended "$warned"; do sleep 0.1; done
    scancel --signal=USR1 --batch "$warned"
    for job in "$(submit example "$1")" "$warned"; do
        until ended "$job"; do sleep 0.2; done
        squeue --noheader --states=all --jobs="$job" --Format=State,RestartCnt
    done
"""
WARNED = """
import os, time, easgd
def bowl(x):
    time.sleep(0 if "SLURM_RESTART_COUNT" in os.environ else 0.1)
    return x @ x / 2, x
easgd.minimize(bowl, [1], steps=5000, lr=0.1, out="warned.h5", resume=True)
"""


def check_sorter(printed, workers):
    assert float(re.search(r"(\S+) of the test digits", printed)[1]) > 0.9
    run = easgd.read_run("sorter.h5")
    assert run.status == "finished" and run.center["samples"][-1] == 2 * 16000
    assert run.center["validation_accuracy"][-1] > 0.9 and run.attributes["workers"] == workers
    return run


def test_under_mpirun(run, checkout):
    check_sorter(run(sys.executable, checkout / "examples/python/transformer.py", ranks=3), workers=2)


def test_under_sbatch_across_hosts(checkout, monkeypatch):
    monkeypatch.setenv("PYTHON", sys.executable)
    Path("warned.py").write_text(WARNED)
    done = subprocess.run([checkout / "tests/cluster/hosts", "--slurm", "bash", "-ec", SUBMIT,
                           checkout / "slurm/python.sbatch", checkout / "examples/python/transformer.py"],
                          capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=300)
    if done.returncode == 77:
        pytest.skip(done.stderr)
    logs = "".join(path.read_text() for path in Path().glob("*.log"))
    assert done.stdout.split() == ["COMPLETED", "0", "COMPLETED", "1"], done.stderr + logs
    assert check_sorter(logs, workers=3).attributes["transport"] == "tree"
    assert easgd.read_run("warned.h5").summary["steps"] == 5000
