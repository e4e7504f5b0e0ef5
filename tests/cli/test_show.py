"""easgd show: summaries, diagnoses, CSV, and runs that are still going or have died."""

import csv
import fcntl
import io
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from run_files import write_run


def findings(easgd, path="run.h5"):
    return {finding["kind"]: finding["text"] for finding in easgd.json("show", path)["diagnosis"]}


def table(easgd, name):
    header, *rows = csv.reader(io.StringIO(easgd.run("show", "run.h5", "--csv", name).stdout))
    return header, np.array(rows, dtype=float)


def write_data(path="data.h5"):
    x = np.random.default_rng(1).normal(size=(500, 4))
    with h5py.File(path, "w") as file:
        file["x"], file["y"] = x, (x[:, 0] > 0).astype(int)


def test_a_healthy_run_with_64_workers_fits_one_screen_and_has_no_diagnosis(easgd):
    write_run("run.h5", workers=64)
    lines = easgd.run("show", "run.h5").stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "training 0.332787, validation 0.391803" in "\n".join(lines)
    shown = easgd.json("show", "run.h5")
    assert (shown["status"], shown["steps"], len(shown["worker_totals"])) == ("finished", 59, 64)
    assert shown["diagnosis"] == []


@pytest.mark.parametrize("kind, words, trace", [
    ("slow_worker", "Worker 2 is slow: a step takes it 5.0x",
     {"worker": lambda number, t: {"steps": (np.where(number == 2, 200, 1000) * t).astype(int)}}),
    ("exchanges", "60%",
     {"worker": lambda number, t: {"compute_seconds": 3.8 * t, "exchange_seconds": 6 * t}}),
    ("reads", "50%", {"worker": lambda number, t: {"compute_seconds": 4.1 * t, "read_seconds": 5 * t}}),
    ("rejoined", "Worker 1 stalled and rejoined from the center 2 times; the steps on 64 rows",
     {"worker": lambda number, t: {"rejoins": 2 * (number == 1), "discarded_samples": 64 * (number == 1)}}),
    ("drift", "--alpha", {"worker": lambda number, t: {"distance": t}}),
    ("overfitting", "--patience", {"center": lambda t: {"validation_loss": 0.4 + abs(t - 0.25)}}),
    ("no_gain", "constant", {"summary": {"train_loss": 2.3}}),
    ("diverged", "0.1", {"status": "diverged"}),
    ("abandoned", "--resume", {"status": "running"}),
])
def test_each_fault_gets_its_diagnosis_and_no_other(easgd, kind, words, trace):
    write_run("run.h5", **trace)
    found = findings(easgd)
    assert list(found) == [kind] and words in found[kind]
    assert found[kind] in easgd.run("show", "run.h5").stdout


@pytest.mark.parametrize("trace", [
    {"worker": lambda number, t: {"distance": t, "lr": t}},
    {"center": lambda t: {"validation_loss": 1 + t, "train_loss": 1 + t}},
    {"worker": lambda number, t: {"exchange_seconds": 30 * t}, "settings": {"deterministic": True}},
], ids=["warm-up", "both losses rise", "taking turns"])
def test_what_only_looks_like_a_fault_is_not_one(easgd, trace):
    write_run("run.h5", **trace)
    assert findings(easgd) == {}


def test_a_solve_gets_only_advice_that_it_can_take(easgd):
    write_run("run.h5", status="running", worker=lambda number, t: {"read_seconds": 50 * t})
    with h5py.File("run.h5", "r+") as file:
        file.attrs["command"] = "solve"
    found = findings(easgd)
    assert list(found) == ["abandoned"] and "--start" in found["abandoned"]


@pytest.mark.parametrize("group", ["center", "workers"])
def test_csv_holds_every_column_to_the_last_digit(easgd, group):
    write_run("run.h5")
    header, values = table(easgd, group)
    with h5py.File("run.h5") as file:
        assert sorted(header) == sorted(file[group])
        assert np.array_equal(values.T, [file[group][name][:] for name in header])


def test_csv_of_one_column_of_the_parameters_and_of_any_dataset(easgd):
    path = np.random.default_rng(1).normal(size=(60, 2))
    write_run("run.h5", parameters=path, names=["=cmd()", 'a,"b"'], quadratic=(np.eye(2) / 3, np.ones(2)))
    assert table(easgd, "validation_loss")[0] == ["seconds", "steps", "samples", "epoch", "validation_loss"]
    assert table(easgd, "/workers/loss")[0] == ["worker", "seconds", "steps", "loss"]
    header, values = table(easgd, "parameters")
    assert header[4:] == ["'=cmd()", 'a,"b"'] and np.array_equal(values[:, 4:], path)
    assert np.array_equal(table(easgd, "quadratic/gram")[1], np.eye(2) / 3)
    assert "center, workers, parameters" in easgd.refusal("show", "run.h5", "--csv", "trials")
    assert "not an array of numbers" in easgd.refusal("show", "run.h5", "--csv", "settings")


def test_a_damaged_run_is_refused(easgd):
    write_run("run.h5", worker=lambda number, t: {"worker": number - 1})
    assert "/workers/worker" in easgd.refusal("show", "run.h5")
    write_run("run.h5", parameters=np.zeros((3, 2)))
    assert "/center/parameters" in easgd.refusal("show", "run.h5")


def test_data_is_described(easgd):
    Path("pets.csv").write_text("weight,home,kind\n" + "4,flat,cat\n30,farm,dog\n5,farm,cat\n" * 10)
    shown = easgd.json("show", "pets.csv")
    assert shown["rows"] == 30
    assert shown["classes"] == [{"name": "cat", "rows": 20}, {"name": "dog", "rows": 10}]
    assert ["cat", "20"] in [line.split() for line in easgd.run("show", "pets.csv").stdout.splitlines()]


def follow(easgd):
    return subprocess.Popen(easgd.command("show", "run.h5", "--follow"), stdout=subprocess.PIPE, text=True)


def final_status(follower):
    with follower:
        statuses = [line.split()[1].rstrip(",") for line in follower.stdout if line.startswith("status")]
    assert follower.returncode == 0 and len(statuses) == 1
    return statuses[0]


@pytest.mark.parametrize("ending, status", [("terminate", "stopped"), ("kill", "abandoned")])
def test_follow_reports_on_a_live_run_and_ends_with_it(easgd, ending, status):
    write_data()
    with subprocess.Popen(easgd.command("train", "data.h5", "--epochs", 1e9, "--lr", 0.1, "--quiet")) as job:
        try:
            while not Path("run.h5").exists():
                assert job.poll() is None
                time.sleep(0.05)
            assert easgd.json("show", "run.h5")["status"] == "running"
            follower = follow(easgd)
            assert any("loss" in line for line in follower.stdout)
            getattr(job, ending)()
            assert final_status(follower) == status
        finally:
            job.kill()


def test_follow_waits_for_a_job_that_has_yet_to_replace_an_earlier_run(easgd):
    write_run("run.h5", status="diverged")
    write_run("next.h5")
    with open("run.h5.lock", "w") as claim:
        fcntl.flock(claim, fcntl.LOCK_EX)
        follower = follow(easgd)
        with pytest.raises(subprocess.TimeoutExpired):
            follower.wait(timeout=0.5)
        Path("next.h5").rename("run.h5")
    assert final_status(follower) == "finished"


def test_train_gives_the_diagnoses_of_show(easgd):
    write_data()
    idle = ["train", "data.h5", "--lr", 1e-9, "--force"]
    found = easgd.json(*idle)["diagnosis"]
    assert found == easgd.json("show", "run.h5")["diagnosis"] and "no_gain" in findings(easgd)
    assert findings(easgd)["no_gain"] in easgd.run(*idle).stdout


def test_a_best_rate_at_the_edge_of_a_search_is_pointed_out(easgd):
    write_data()
    search = ["search", "data.h5", "--strategy", "grid", "--rates", "1e-5", "--epochs", 1]
    assert "is the highest that was tried" in easgd.run(*search).stdout
    assert list(findings(easgd, "search.h5")) == ["best_at_edge"]
