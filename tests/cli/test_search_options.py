"""easgd search --vary: the space, the halving, groups of ranks, and trials that outlast a time limit."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest

NETWORKS = ["classes.h5", "--epochs", 9, "--vary", "l2=0,1e-4:1:3", "--vary", "hidden=2,8,[8,4]"]


@pytest.fixture(autouse=True)
def data(easgd):
    random = np.random.default_rng(1)
    x = random.normal(size=(600, 4))
    with h5py.File("classes.h5", "w") as file:
        file["x"], file["y"] = x, (3 * x[:, 0] * x[:, 1] + random.logistic(size=600) > 0).astype(int)
    with h5py.File("numbers.h5", "w") as file:
        file["x"], file["y"] = x, x @ np.arange(4.0) + 1e-3 * random.normal(size=600)


def outcomes(result):
    return [{**trial, "seconds": None} for trial in result["trials"]]


def test_poor_trials_are_dropped_on_any_ranks_and_train_repeats_the_winner(easgd):
    found = easgd.json("search", *NETWORKS)
    assert len(found["combinations"]) == 12 and found["holdout"] == 0.2
    rounds = [found["trials"][:12], found["trials"][12:16], found["trials"][16:]]
    assert [{trial["epochs"] for trial in each} for each in rounds] == [{1}, {3}, {9}]
    for earlier, later in zip(rounds, rounds[1:]):
        best = sorted(earlier, key=lambda trial: trial["validation_loss"])[:len(later)]
        assert [trial["options"] for trial in later] == [trial["options"] for trial in best]
    assert found["best_loss"] == min(trial["validation_loss"] for trial in rounds[2])
    assert found["full_trials"] == pytest.approx(12 / 9 + 4 / 3 + 3)
    assert outcomes(easgd.json("search", *NETWORKS, "--out", "three.h5", ranks=3)) == outcomes(found)
    assert easgd.json("train", "search.best.yaml")["validation_loss"] == found["best_loss"]


def test_each_trial_is_the_run_that_train_would_make(easgd):
    done = easgd.run("search", "classes.h5", "--vary", "model=logistic,mlp", "--vary", "l2=auto,0.01")
    assert "Holding out 120 rows" in done.stderr
    for trial in easgd.json("show", "search.h5")["trials"]:
        trained = easgd.json("train", "classes.h5", "--holdout", 0.2, "--deterministic", "--force",
                             "--model", trial["options"]["model"], "--l2", trial["options"]["l2"])
        assert trial["loss"] == trained["validation_loss"]


def test_networks_that_set_different_rows_aside_get_their_own(easgd):
    easgd.run("generate", "classes", "--rows", 3500, "--features", 2, "--out", "many.h5")
    network = ["many.h5", "--hidden", 2, "--dropout", 0.1, "--holdout", 0.1, "--deterministic"]
    for trial in easgd.json("search", *network, "--vary", "ensemble=1,2")["trials"]:
        trained = easgd.json("train", *network, "--ensemble", trial["options"]["ensemble"], "--force")
        assert trial["loss"] == trained["validation_loss"]


def test_a_config_names_the_same_space(easgd):
    Path("space.yaml").write_text("""
data: classes.h5
epochs: 1
vary:
  lr: 1e-3:1e-1
  layers:
    - dense4
    - dense4,dropout0.2
    - [dense4, dense4]
trials: 6
""")
    drawn = easgd.json("search", "space.yaml")["combinations"]
    assert Counter(each["layers"] for each in drawn) == dict.fromkeys(
        ["dense4", "dense4,dropout0.2", "dense4,dense4"], 2)
    assert sorted(each["lr"] for each in drawn) == pytest.approx(np.geomspace(1e-3, 1e-1, 6), rel=0.05)
    flags = ["search", "classes.h5", "--epochs", 1, "--trials", 6, "--force", "--vary", "lr=1e-3:1e-1",
             "--vary", "layers=dense4,[dense4,dropout0.2],[dense4,dense4]"]
    assert easgd.json(*flags)["combinations"] == drawn
    assert easgd.json(*flags, "--seed", 2)["combinations"] != drawn


@pytest.mark.parametrize("words, cause", [
    ("--vary l2", "NAME=VALUES"), ("--vary l3=1,2", "'l3'"), ("--vary l2=0,-1", "at least 0"),
    ("--vary l2=1:0", "LOW below HIGH"), ("--vary l2=0,,1", "empty"), ("--vary method=sgd,fast", "one of"),
    ("--vary hidden=8,8", "brackets"), ("--vary hidden=[8,4", "brackets"),
    ("--vary layers=dense8,norm", "brackets"), ("--vary layers=dense8,dence4", "dence4"),
    ("--vary loss=squared,huber", "loss cannot be varied"), ("--vary out=a,b", "out cannot be varied"),
    ("--vary trials=1,2", "trials cannot be varied"), ("--vary seed=1,2", "--validate"),
    ("--vary l2=0,1 --vary l2=2,3", "twice"), ("--vary l2=0,1 --l2 1", "both given"),
    ("--vary l2=0,1 --rates 1", "--vary lr=1"), ("--vary tau=1,8", "at least 3 ranks"),
    ("--vary l2=0,1 --workers 2", "takes 3 ranks"), ("--trials 3", "without --vary"),
    ("--vary l2=0:1:40 --vary lr=1:2:40 --strategy grid", "1600 combinations"),
    ("--vary l2=0,1 --model logistic --hidden 4", "no combination is valid"),
])
def test_a_bad_space_is_refused_and_leaves_no_file(easgd, words, cause):
    assert cause in easgd.refusal("search", "classes.h5", *words.split())
    assert not list(Path().glob("search*"))


def test_invalid_and_diverged_combinations_are_results(easgd):
    found = easgd.json("search", "numbers.h5", "--vary", "optimizer=sgd,muon", "--vary", "lr=0.1,1e3",
                       ranks=2)
    assert found["best_options"] == {"optimizer": "sgd", "lr": 0.1}
    assert [trial["invalid"] for trial in found["trials"]] == [0, 1, 0, 1]
    assert [trial["diverged"] for trial in found["trials"]] == [0, 0, 1, 0]
    assert "weight matrices" in found["trials"][1]["failure"]
    shown = easgd.run("show", "search.h5").stdout
    assert "diverged" in shown and "optimizer muon, lr 0.1: " in shown


def test_models_that_read_a_table_in_different_ways_share_one_loss(easgd):
    random = np.random.default_rng(2)
    rows = [f"{'abc'[k]},{noise:.3f},{1 + k + (noise > 1)}"
            for k, noise in zip(random.integers(3, size=300), random.normal(size=300))]
    Path("stars.csv").write_text("\n".join(["kind,size,stars", *rows]) + "\n")
    found = easgd.json("search", "stars.csv", "--epochs", 20, "--strategy", "grid",
                       "--vary", "model=mlp,linear,softmax", "--vary", "ignore=auto,kind")
    losses = {(trial["options"]["model"], trial["options"]["ignore"] == "auto"): trial["loss"]
              for trial in found["trials"]}
    assert all(trial["validation_accuracy"] is None for trial in found["trials"])
    assert losses["softmax", True] is None and losses["softmax", False] is None
    assert all(losses[model, True] < losses[model, False] / 3 for model in ("mlp", "linear"))
    assert easgd.json("train", "search.best.yaml")["validation_loss"] == found["best_loss"]


def test_the_rank_of_factors_varies(easgd):
    easgd.run("generate", "ratings", "--rows", 3000, "--users", 40, "--items", 30, "--rank", 2,
              "--out", "r.csv")
    found = easgd.json("search", "r.csv", "--model", "factors", "--vary", "rank=0,2")
    assert found["best_options"] == {"rank": 2} and not found["failures"]
    assert easgd.json("train", "search.best.yaml")["validation_loss"] == found["best_loss"]
    fixed = easgd.json("search", "r.csv", "--rank", 2, "--vary", "batch=auto", "--force")
    assert fixed["best_loss"] == found["best_loss"]


def test_methods_run_on_groups_of_ranks(easgd):
    search = ["search", "classes.h5", "--hidden", 4, "--epochs", 3, "--vary", "method=sgd,easgd,diloco"]
    found = easgd.json(*search, ranks=3)
    assert found["workers"] == 2 and len({trial["loss"] for trial in found["trials"]}) == 3
    side_by_side = easgd.json(*search, "--workers", 2, "--out", "groups.h5", ranks=7)
    assert outcomes(side_by_side) == outcomes(found)
    trained = easgd.json("train", *search[1:6], "--method", "diloco", "--holdout", 0.2, "--deterministic",
                         ranks=3)
    assert trained["validation_loss"] == found["trials"][2]["loss"]
    assert easgd.json("search", "classes.h5", "--resume")["trials"] == found["trials"]


def test_a_trial_goes_on_from_its_checkpoint(easgd):
    """The time limit grows until it falls within the trial, on however slow a machine."""
    with h5py.File("wide.h5", "w") as file:
        file["x"] = np.random.default_rng(1).normal(size=(50, 2000)).astype("f4")
        file["y"] = np.arange(50) % 2
    search = ["search", "wide.h5", "--steps", 40000, "--batch", 40, "--optimizer", "sgd", "--l2", 1,
              "--vary", "lr=0.001", "--vary", "eval-every=2000", "--resume"]
    evaluated = []
    for limit in 0.1 * 1.3 ** np.arange(20):
        assert easgd.json(*search, "--max-time", limit)["trials"] == []
        for checkpoint in Path().glob("search.h5.trial-*.checkpoint"):
            with h5py.File(checkpoint) as saved:
                evaluated = saved["center/seconds"][1:].tolist()
        if evaluated:
            break
    resumed = easgd.json("search", "wide.h5", "--resume", ranks=2)
    with h5py.File("search.h5") as file:
        assert evaluated and file["curves/seconds"][1:][:len(evaluated)].tolist() == evaluated
    assert easgd.json("train", "search.best.yaml")["validation_loss"] == resumed["best_loss"]
    assert not list(Path().glob("*.trial-*"))


def test_a_resume_must_have_the_same_space_and_given_options(easgd):
    first = easgd.json("search", "classes.h5", "--vary", "batch=8,32")
    for change, cause in [("--vary batch=8,16", "vary"), ("--l2 0", "l2"), ("--trials 1", "trials")]:
        assert cause in easgd.refusal("search", "classes.h5", "--resume", *change.split())
    assert easgd.json("search", "classes.h5", "--resume")["trials"] == first["trials"]


def test_a_regression_converges_on_a_log_scale(easgd):
    found = easgd.json("search", "numbers.h5", "--optimizer", "sgd", "--rates", 0.05, "--strategy", "grid")
    with h5py.File("search.h5") as file:
        trial, epoch, loss = (file["curves"][name][:] for name in ("trial", "epoch", "train_loss"))
    assert all(each["loss"] < 0.01 * loss[0] for each in found["trials"])
    converged = [each for each in found["trials"] if each["converged_epoch"] is not None]
    assert 0 < len(converged) < len(found["trials"])
    for each in converged:
        reached = loss[(trial == each["trial"]) & (epoch == each["converged_epoch"])][0]
        assert np.log(reached / loss.min()) <= 0.011 * np.log(loss[0] / loss.min())


def test_show_and_plot_name_the_options(easgd):
    found = easgd.json("search", *NETWORKS)
    lines = easgd.run("show", "search.h5").stdout.splitlines()
    heading, winner = [line.split() for line in lines if line.startswith("  ")][:2]
    assert heading[:3] == ["rank", "l2", "hidden"]
    best = found["best_options"]
    assert (float(winner[1]), winner[2]) == (best["l2"], ",".join(map(str, best["hidden"])))
    rows = list(csv.DictReader(easgd.run("show", "search.h5", "--csv", "trials").stdout.splitlines()))
    assert [float(row["options.l2"]) for row in rows] == [trial["options"]["l2"] for trial in found["trials"]]
    assert rows[11]["options.hidden"] == "8,4"
    if shutil.which("gnuplot"):
        assert easgd.json("plot", "search.h5", "--out", "a.html")["plots"] == [
            "Validation loss by l2", "Validation loss by hidden", "Each trial's validation loss"]


def test_a_winner_at_the_end_of_a_range_is_pointed_out(easgd):
    assert "l2, 0.1, is the lowest" in easgd.run("search", "numbers.h5", "--vary", "l2=0.1:10:3").stdout
    assert "was tried" not in easgd.run("search", "numbers.h5", "--vary", "l2=0,1,10", "--force").stdout
