"""easgd search: what it tries, that ranks do not change it, and that it can be stopped."""

import shutil
import signal
import subprocess
import time
from operator import itemgetter
from pathlib import Path

import h5py
import numpy as np
import pytest

GRID = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5]
CLASSES = ["classes.h5", "--holdout", 0.25, "--batch", 32]


@pytest.fixture(autouse=True)
def data(easgd):
    random = np.random.default_rng(1)
    x = random.normal(size=(1200, 6))
    with h5py.File("classes.h5", "w") as file:
        file["x"], file["y"] = x, np.argmax(2 * x[:, :3] + random.gumbel(size=(1200, 3)), axis=1)
    with h5py.File("wide.h5", "w") as file:
        file["x"], file["y"] = 1000 * x, x @ np.arange(6.0) + 0.1 * random.normal(size=1200)


def outcomes(result):
    """All that must not depend on ranks or the clock."""
    return [{**trial, "seconds": None} for trial in result["trials"]]


def test_the_default_matches_the_full_grid_for_a_tenth_of_its_steps(easgd):
    grid = easgd.json("search", *CLASSES, "--strategy", "grid", "--out", "grid.h5")
    rates = {round(a * tenths / 10, 9) for a in GRID for tenths in range(5, 15)}
    assert {trial["lr"] for trial in grid["trials"]} == rates
    assert [trial["epochs"] for trial in grid["trials"]] == pytest.approx([20] * 75)
    found = easgd.json("search", *CLASSES)
    assert found["settings"]["optimizer"] == "adam"
    assert [trial["lr"] for trial in found["trials"][:9]] == GRID
    assert found["best_loss"] <= 1.01 * grid["best_loss"] and found["steps"] <= grid["steps"] / 10

    by_loss = sorted(grid["trials"], key=itemgetter("loss_rank"))
    assert [trial["validation_loss"] for trial in by_loss] == sorted(trial["loss"] for trial in by_loss)
    assert by_loss[0]["lr"] == grid["best_lr"]
    by_speed = sorted(filter(itemgetter("speed_rank"), by_loss), key=itemgetter("speed_rank"))
    epochs = [trial["converged_epoch"] for trial in by_speed]
    assert epochs == sorted(epochs) and by_speed[0]["lr"] == grid["fastest_lr"]
    assert next(trial for trial in by_loss if trial["lr"] == 0.0005)["converged_epoch"] is None


@pytest.mark.parametrize("ranks", [2, 5])
def test_ranks_do_not_change_the_result(easgd, ranks):
    arguments = ["search", *CLASSES, "--model", "mlp", "--hidden", 8]
    alone = easgd.json(*arguments, "--out", "one.h5")
    assert outcomes(easgd.json(*arguments, ranks=ranks)) == outcomes(alone)
    with h5py.File("search.h5") as many, h5py.File("one.h5") as one:
        for column in ["trial", "steps", "validation_loss"]:
            assert np.array_equal(many["curves"][column], one["curves"][column])
        assert set(many["curves/trial"]) == set(many["trials/trial"])


def test_train_repeats_the_winner_from_its_config_in_any_folder(easgd):
    Path("results").mkdir()
    found = easgd.json("search", *CLASSES, "--l2", 0.01, "--seed", 7, "--out", "results/rates.h5")
    assert found["config"] == "results/rates.best.yaml"
    trained = easgd.json("train", "rates.best.yaml", cwd="results")
    assert trained["validation_loss"] == pytest.approx(found["best_loss"], rel=1e-12)


def test_diverged_trials_are_results_and_the_grid_extends_downward(easgd):
    found = easgd.json("search", "wide.h5", "--optimizer", "sgd", "--scale", "none", "--epochs", 5)
    assert all(trial["diverged"] and trial["loss"] is None for trial in found["trials"][:9])
    assert found["best_lr"] < 2e-6 and found["best_loss"] < 0.006


def test_the_grid_extends_upward(easgd):
    assert easgd.json("search", *CLASSES, "--rates", "1e-6,1e-5")["best_lr"] > 1e-3


def test_a_grid_where_all_diverge_has_no_winner(easgd):
    message = easgd.refusal("search", "wide.h5", "--optimizer", "sgd", "--scale", "none", "--rates", 1,
                            "--strategy", "grid", status=3)
    assert "every trial diverged" in message and not Path("search.best.yaml").exists()
    assert easgd.json("show", "search.h5")["status"] == "diverged"


def saved_trials():
    if not Path("search.h5").exists():
        return 0
    with h5py.File("search.h5", locking=False) as file:
        return len(file.get("trials/lr", []))


@pytest.mark.parametrize("ranks, sent, status", [(0, signal.SIGKILL, -9), (2, signal.SIGUSR1, 75)])
def test_an_interrupted_search_resumes_to_the_same_result(easgd, ranks, sent, status):
    """The trials are made longer until the signal finds some still to run, on however fast a machine."""
    for epochs in (400 * 4**attempt for attempt in range(8)):
        arguments = ["search", *CLASSES, "--epochs", epochs, "--quiet"]
        for path in Path().glob("search.*"):
            path.unlink()
        with subprocess.Popen(easgd.command(*arguments, ranks=ranks), stdout=subprocess.DEVNULL) as job:
            while job.poll() is None and saved_trials() == 0:
                time.sleep(0.01)
            job.send_signal(sent)
        before = easgd.json("show", "search.h5")["trials"]
        resumed = easgd.json("search", "classes.h5", "--resume", ranks=3)
        if len(before) < len(resumed["trials"]):
            break
    assert job.returncode == status
    assert outcomes(resumed) == outcomes(easgd.json(*arguments, "--out", "whole.h5"))
    kept = itemgetter("trial", "seconds")
    assert before and set(map(kept, before)) < set(map(kept, resumed["trials"]))


def test_max_time_stops_a_long_trial_on_every_rank(easgd):
    found = easgd.json("search", *CLASSES, "--epochs", 1e9, "--max-time", 0.5, ranks=3)
    assert (found["status"], found["best_lr"], found["trials"]) == ("stopped", None, [])


def test_an_overwritten_search_takes_its_winner_with_it(easgd):
    easgd.run("search", *CLASSES)
    old = Path("search.best.yaml").read_bytes()
    endless = ["--strategy", "grid", "--steps", 1e5]
    with subprocess.Popen(easgd.command("search", *CLASSES, *endless, "--force")) as job:
        while job.poll() is None and not Path("search.h5.replaced").exists():
            time.sleep(0.002)
        job.terminate()
    assert not Path("search.best.yaml").exists() and Path("search.best.yaml.replaced").read_bytes() == old


def test_a_warm_start_may_move_before_a_resume_but_not_change(easgd):
    easgd.run("train", *CLASSES, "--out", "first.h5")
    first = easgd.json("search", *CLASSES, "--warm-start", "first.h5")
    Path("first.h5").rename("moved.h5")
    assert easgd.json("search", *CLASSES, "--warm-start", "moved.h5", "--resume")["trials"] == first["trials"]
    easgd.run("train", *CLASSES, "--out", "first.h5", "--lr", 0.001)
    assert "warm start" in easgd.refusal("search", *CLASSES, "--resume")


def test_nothing_is_overwritten_and_a_resume_must_be_the_same_search(easgd):
    first = easgd.json("search", *CLASSES)
    assert "--force" in easgd.refusal("search", *CLASSES, ranks=2)
    assert "best.yaml" in easgd.refusal("search", *CLASSES, "--out", "b", "--winner", "search.best.yaml")
    assert "epochs" in easgd.refusal("search", *CLASSES, "--resume", "--epochs", 3, ranks=2)
    shutil.copy("classes.h5", "changed.h5")
    with h5py.File("changed.h5", "r+") as file:
        file["x"][:20] += 1
    assert "training data" in easgd.refusal("search", "changed.h5", "--resume")
    easgd.run("search", "classes.h5", "--out", "plain.h5")
    assert "validation data" in easgd.refusal("search", "classes.h5", "--out", "plain.h5", "--resume",
                                              "--validate", "changed.h5")
    easgd.run("train", *CLASSES)
    assert "not the file of a search" in easgd.refusal("search", *CLASSES, "--out", "run.h5", "--resume")
    assert easgd.json("search", *CLASSES, "--resume")["trials"] == first["trials"]


def test_validation_data_may_move_before_a_resume_but_not_change(easgd):
    shutil.copy("classes.h5", "test.h5")
    first = easgd.json("search", "classes.h5", "--validate", "test.h5")
    Path("test.h5").rename("moved.h5")
    again = easgd.json("search", "classes.h5", "--validate", "moved.h5", "--resume", ranks=2)
    assert again["trials"] == first["trials"]
    with h5py.File("moved.h5", "r+") as file:
        file["x"][-1] += 1
    assert "validation data" in easgd.refusal("search", "classes.h5", "--validate", "moved.h5", "--resume")


@pytest.mark.skipif(not shutil.which("gnuplot"), reason="gnuplot is not installed")
def test_show_and_plot_take_a_search(easgd):
    found = easgd.json("search", *CLASSES)
    assert f"lr {found['best_lr']:g}, loss" in easgd.run("show", "search.h5").stdout
    assert easgd.run("show", "search.h5", "--csv", "trials").stdout.count("\n") == len(found["trials"]) + 1
    assert f"best, {found['best_lr']:g}" in easgd.run("plot", "search.h5").stdout
    assert easgd.json("plot", "search.h5", "--out", "a.html")["plots"] == [
        "Final validation loss by learning rate", "Each trial's validation loss"]
