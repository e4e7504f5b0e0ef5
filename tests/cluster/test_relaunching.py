"""easgd-run, with jobs that meet accidents and with scripts that stand in for a launcher."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from jobs import ROWS, check_finished, check_opens, kill, wait_until
from relaunching import ENDLESS, shorten, tasks_in, wrapped, write_config


@pytest.mark.parametrize("rank, checkpoint_every, saved", [(0, 0.1, "run.h5.checkpoint"),
                                                           (2, 0.1, "run.h5.checkpoint"), (1, 600, "run.h5")])
def test_a_run_whose_rank_is_killed_finishes(easgd, rows, start, tmp_path, rank, checkpoint_every, saved):
    write_config(rows, ENDLESS)
    options = ["--force", "--checkpoint-every", checkpoint_every]
    job = start(wrapped(*easgd.command("train", "train.yaml", *options, ranks=3)))
    wait_until(lambda: Path(saved).exists() and easgd.json("show", "run.h5").get("steps"))
    epochs = shorten(rows, lambda: kill([tasks_in(tmp_path)[rank]]))
    assert job.wait(120) == 0, Path("job.log").read_text()
    assert "Resuming at step" in Path("job.log").read_text()
    check_finished("run.h5", epochs * ROWS)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_stops(easgd, rows, start, number):
    write_config(rows, ENDLESS)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell cannot trap one that it finds ignored
    job = start(wrapped(*easgd.command("train", "train.yaml", ranks=3)))
    wait_until(Path("run.h5").exists)
    job.send_signal(number)
    assert job.wait(120) == 75
    assert check_opens("run.h5") == "stopped" and "again" not in Path("job.log").read_text()


def script(name, text):
    Path(name).write_text(f"#!/bin/bash\n{text}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def launch(first, arguments, status, options=(), launcher_options=(), later='exec "$@"', **environment):
    """Runs the shell code `first` as the first launch, and `later` as the others. Returns their words."""
    launcher = script("launcher", f'''echo "$@" >>launches
        for word; do [[ $word != /* || $word == "$EASGD" ]] || grep -I slots "$word" >>hostfiles; done
        until [[ $1 == "$EASGD" ]]; do shift; done
        if [[ $(wc -l <launches) == 1 ]]; then {first}; else {later}; fi''')
    command = wrapped("--grace", 1, *options, launcher, *launcher_options, os.environ["EASGD"], "train",
                      *arguments)
    done = subprocess.run(command, capture_output=True, text=True, timeout=120,
                          env={**os.environ, **environment})
    assert done.returncode == status, done.stderr
    return [line.split() for line in Path("launches").read_text().splitlines()]


# Trains until there is a checkpoint, with the process id in $!.
BEGIN = ('"$EASGD" train "$3" --epochs 1000000 --checkpoint-every 0.01 & '
         'until [[ -e run.h5.checkpoint ]]; do sleep 0.01; done')


@pytest.mark.parametrize("arguments, status", [(["--model", "linear", "--lr", 1e9], 3),
                                               (["--target", "none"], 2), (["--max-time", 0.01], 0)])
def test_what_another_launch_cannot_mend_is_launched_once(easgd, rows, arguments, status):
    assert len(launch('exec "$@"', [rows, "--epochs", ENDLESS, *arguments], status)) == 1


def test_launches_are_bounded_and_never_force(easgd, rows):
    launches = launch("exit 137", [rows, "--force"], 69, ["--relaunches", 2], later="exit 69")
    assert [words[2:] for words in launches[1:]] == 2 * [["--resume", "--force=false", str(rows)]]


def test_an_earlier_run_is_not_taken_for_this_one(easgd, rows):
    easgd.run("train", rows, "--epochs", 1)
    assert len(launch("exit 137", [rows, "--epochs", 1, "--force"], 137)) == 1


@pytest.mark.parametrize("ending", ["exit 137", "exec sleep 600",
                                    "trap 'exit 1' TERM; while :; do sleep 0.1; done"])
def test_a_finished_file_outweighs_the_launcher(easgd, rows, ending):
    Path("train.yaml").write_text(f"{{data: {rows}, epochs: 1, out: named in the config.h5}}")
    assert len(launch(f'"$@"; {ending}', ["train.yaml"], 0)) == 1


@pytest.mark.parametrize("accident", ["kill -9 $!; exit 0", "kill -STOP $!; trap '' TERM; wait"])
def test_an_unfinished_file_outweighs_the_launcher(easgd, rows, accident):
    launches = launch(f"{BEGIN}; {accident}", [rows], 0, ["--stall", 1], later='exec "$@" --max-time 0.01')
    assert len(launches) == 2


@pytest.mark.parametrize("hosts", [["--host", "a:2,dead:4,b:2"], ["--hostfile", "hosts"]])
def test_hosts_that_do_not_answer_are_left_out(easgd, rows, hosts):
    Path("hosts").write_text("# Three hosts\na slots=2\ndead slots=4\nb slots=2")
    shell = script("remote-shell", "[[ $1 != dead ]] || exec sleep 600")
    again = launch("exit 1", [rows, "--epochs", 1], 0, launcher_options=[*hosts, "-np", 8],
                   OMPI_MCA_plm_rsh_agent=shell, SLURM_JOB_ID="")[1]
    assert again[2:4] == ["-np", "4"]
    assert again[1] == "a:2,b:2" or Path("hostfiles").read_text() == "a slots=2\nb slots=2\n"
