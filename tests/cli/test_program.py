"""What all commands share: help, flags, configs, errors and progress."""

import json
import os
import pty
import re
import subprocess
import termios
from pathlib import Path

import h5py
import pytest

COMMANDS = ["train", "solve", "search", "predict", "import", "generate", "show", "plot"]


@pytest.fixture
def data(easgd):
    easgd.run("generate", "classes", "--rows", 300, "--out", "data.h5")
    return "data.h5"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_starts_with_an_example_and_fits_a_screen(easgd, command):
    lines = easgd.run(command, "--help").stdout.splitlines()
    assert lines[0].startswith("Example: ") and f"easgd {command} " in lines[0]
    assert len(lines) <= 24 and max(map(len, lines)) <= 100
    assert "--quiet" in easgd.run(command, "--help-all").stdout
    assert f"  {command} " in easgd.run().stdout


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("words, cause", [
    (["trian", "x"], "did you mean 'train'"),
    (["train", "x", "--epoch", "3"], "did you mean 'epochs'"),
    (["train", "x", "--lr"], "--lr needs a value"),
    (["train", "x", "--out", "--force"], "--out needs a value"),
    (["train", "x", "-lr", "1"], "two dashes"),
    (["train", "absent.yaml"], "cannot read absent.yaml"),
    (["train"], "train needs"),
])
def test_a_bad_command_line_gets_one_message(easgd, words, cause, ranks):
    assert cause in easgd.refusal(*words, ranks=ranks)
    assert os.listdir() == []


def test_a_failure_under_json_is_one_object(easgd):
    result = easgd.json("train", "absent.csv", status=2)
    assert result["status"] == "failed" and "absent.csv" in result["message"]
    assert easgd.json("train", "x", "--nonsense", status=2)["status"] == "failed"
    not_utf8 = os.fsdecode(b"caf\xe9.csv")
    assert "caf?.csv" in easgd.json("train", not_utf8, status=2, errors="replace")["message"]


def test_flags_override_a_config_in_another_folder(easgd, data):
    Path("configs").mkdir()
    Path("configs/a.yaml").write_text(f"data: ../{data}\nlr: 0.3\nepochs: 2\nout: from-config.h5\n")
    done = easgd.run("train", "--lr=0.1", "configs/a.yaml", "--json")
    assert json.loads(done.stdout)["samples"] == 600 and '"lr": 0.1,' in done.stdout
    with h5py.File("configs/from-config.h5") as run:
        assert run["settings"].attrs["lr"] == 0.1


def test_separate_one_rank_jobs_are_refused(easgd, data):
    slurm = {**os.environ, "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
    assert "srun --mpi=pmix" in easgd.refusal("train", data, env=slurm)


PROGRESS = r"epoch \S+  loss \S+  accuracy \S+  \d+ samples/s"


def log_until(pattern, easgd, data, ours, theirs):
    """What a long run has written to the descriptor `theirs` by the time that it matches."""
    command = easgd.command("train", data, "--steps", 1e12, "--max-time", 100, "--holdout", 0.2)
    log = b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=theirs) as job:
        os.close(theirs)
        try:
            while not re.search(pattern.encode(), log):
                more = os.read(ours, 4096)
                assert more, log
                log += more
        finally:
            job.kill()
            os.close(ours)
    return log


def test_progress_is_plain_lines_in_a_log(easgd, data):
    assert b"\033" not in log_until(rf"\n +\d+%  {PROGRESS}.*\n", easgd, data, *os.pipe())


def test_progress_redraws_one_line_on_a_terminal(easgd, data):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    log = log_until(rf"\r +\d+%  {PROGRESS}.*? left\033\[K\r", easgd, data, ours, theirs)
    assert not re.search(rb"samples/s.*\n", log)
