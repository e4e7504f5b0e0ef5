"""What `finished` promises: the optimum of a convex fit, a model that holds on new rows, and a full trace."""

import h5py
import numpy as np
import pytest
from problems import clouds, model, objective, optimum, read, save, settings


def towns_in_states(rows=10000, towns=200):
    """Most rows are of a few towns, and most towns have one or two rows."""
    random = np.random.default_rng(0)
    town = np.r_[np.arange(towns), random.integers(5, size=rows - towns)]
    x = np.c_[np.eye(towns)[town], np.eye(5)[town % 5], random.integers(7, size=rows)]
    return x, town % 11 + 3 * x[:, -1]


@pytest.mark.parametrize("ranks, options",
                         [(0, []), (3, []), (0, ["--optimizer", "adam"]), (3, ["--memory", 4])])
def test_rare_levels_inside_others_are_fitted_exactly(easgd, ranks, options):
    x, y = towns_in_states()
    found = easgd.json("train", save("a.h5", x, y + 0.5), *options, ranks=ranks)
    assert found["train_r2"] > 1 - 1e-9 and found["l2"] == 0 and found["rollbacks"] == 0
    assert found["full_passes"] > 0 and found["optimality_gap"] < 1e-9


def test_rare_levels_do_not_upset_a_run_of_given_length(easgd):
    x, y = towns_in_states()
    found = easgd.json("train", save("a.h5", x, y + 0.5), "--epochs", 60)
    assert found["train_r2"] > 0.999 and found["rollbacks"] == 0 and "full_passes" not in found


def test_wide_correlated_columns_reach_the_optimum(easgd):
    random = np.random.default_rng(1)
    hidden = random.normal(size=(1500, 600))
    x = np.cumsum(hidden, axis=1)
    y = (hidden[:, :40].sum(axis=1) + random.logistic(size=len(x)) > 0).astype(int)
    easgd.run("train", save("a.h5", x, y), "--scale", "none", "--l2", 0.01)
    assert objective(x, y, 0.01, *model()) < 1.0001 * optimum(x, y, 0.01)


@pytest.mark.parametrize("options", [[], ["--epochs", 200], ["--scale", "none"], ["--optimizer", "adam"]])
def test_classes_that_separate_by_chance_get_a_penalty(easgd, options):
    random = np.random.default_rng(2)
    x = random.integers(10, size=(2050, 20)).astype(float)
    y = (x[:, 0] + x[:, 1] + 2 * random.normal(size=len(x)) > 9).astype(int)
    assert optimum(x[:50], y[:50]) < 1e-6
    save("b.h5", x[50:], y[50:])
    found = easgd.json("train", save("a.h5", x[:50], y[:50]), "--validate", "b.h5", *options)
    assert found["l2"] == settings()["l2"] > 0 and found["validation_loss"] < 0.55


def test_a_given_rate_or_penalty_is_left_alone(easgd):
    save("a.h5", *clouds(rows=60))
    assert easgd.json("train", "a.h5", "--lr", 0.1)["l2"] == 0 and settings()["refine"] == "no"
    assert easgd.json("train", "a.h5", "--l2", 0, "--force")["l2"] == 0


def test_sparse_classes_beat_a_constant_on_any_rank_count(easgd):
    for part in (0, 1):
        easgd.run("generate", "sparse", "--rows", 3000, "--features", 50000, "--part", part,
                  "--out", f"{part}.h5")
    runs = [easgd.json("train", "0.h5", "--validate", "1.h5", "--force", ranks=ranks) for ranks in (0, 5)]
    assert runs[0]["l2"] == runs[1]["l2"] and runs[0]["validation_loss"] < runs[0]["baseline_loss"]
    assert runs[1]["validation_loss"] == pytest.approx(runs[0]["validation_loss"], rel=1e-3)


def test_least_squares_gives_way_only_where_it_cannot_generalise(easgd):
    random = np.random.default_rng(3)
    x = random.normal(size=(2100, 90))
    y = x[:, :10].sum(axis=1) + 3 * random.normal(size=len(x))
    assert easgd.json("train", save("many.h5", x, y))["l2"] == 0
    save("b.h5", x[100:], y[100:])
    few = easgd.json("train", save("few.h5", x[:100], y[:100]), "--validate", "b.h5", "--force")
    assert few["l2"] > 0 and few["validation_loss"] < y.var() / 2


@pytest.mark.parametrize("ranks, options", [(0, []), (3, []), (0, ["--lr", 0.01]), (0, ["--holdout", 0.1]),
                                            (0, ["--hidden", 64]), (3, ["--hidden", 64])])
def test_a_network_stops_on_rows_of_its_own(easgd, ranks, options):
    random = np.random.default_rng(4)
    x = random.integers(10, size=(4200, 8)).astype(float)
    y = x[:, 0] + 5 * random.normal(size=len(x))
    found = easgd.json("train", save("a.h5", x[:200], y[:200]), "--model", "mlp", *options, ranks=ranks)
    assert found["status"] == "finished" and settings()["epochs"] < 100
    assert easgd.json("predict", "run.h5", save("b.h5", x[200:], y[200:]))["r2"] > 0.1


@pytest.mark.parametrize("ranks, options", [(0, []), (3, ["--holdout", 0.1]), (3, ["--memory", 1])])
def test_on_many_rows_it_keeps_its_best_center(easgd, ranks, options):
    random = np.random.default_rng(6)
    x = random.normal(size=(9000, 60))
    y = x[:, 0] + 2 * random.normal(size=len(x))
    found = easgd.json("train", save("a.h5", x[:4000], y[:4000]), "--hidden", "128,64", *options, ranks=ranks)
    assert found["reason"] == "patience"
    assert found["rows"] + settings()["stop_holdout"] == 4000 - 400 * ("--holdout" in options)
    assert easgd.json("predict", "run.h5", save("b.h5", x[4000:], y[4000:]))["r2"] > 0.08


@pytest.mark.parametrize("rows", [300, 3000])
def test_validation_rows_do_not_choose_the_model(easgd, rows):
    train = ["train", save("a.h5", *clouds(rows=rows)), "--model", "mlp", "--deterministic"]
    easgd.run(*train, "--out", "alone.h5")
    easgd.run(*train, "--validate", save("b.h5", *clouds(seed=1)))
    assert np.array_equal(read("alone.h5", "model/parameters"), read("run.h5", "model/parameters"))


@pytest.mark.parametrize("ranks", [0, 3])
def test_no_model_worse_than_a_constant_is_finished(easgd, ranks):
    x, _ = clouds()
    save("a.h5", x, 100 + x[:, 0])
    short = easgd.json("train", "a.h5", "--scale", "none", "--lr", 1e-4, "--epochs", 1, ranks=ranks)
    assert (short["status"], short["reason"]) == ("stopped", "worse-than-constant")
    assert easgd.json("train", "a.h5", "--resume", "--epochs", 400, ranks=ranks)["status"] == "finished"

    save("noise.h5", x, np.random.default_rng(5).normal(size=len(x)))
    noisy = ["--optimizer", "sgd", "--lr", 0.07, "--batch", 1, "--schedule", "constant", "--epochs", 1]
    message = easgd.refusal("train", "noise.h5", *noisy, "--deterministic", "--out", "b.h5", status=3,
                            ranks=ranks)
    assert "a constant has" in message


@pytest.mark.parametrize("ranks, options", [(0, []), (3, []), (3, ["--memory", 1])])
def test_a_late_divergence_goes_back_to_the_last_good_center(easgd, ranks, options):
    """The rate climbs for the whole run, and weight decay of over twice its inverse is unstable."""
    x, _ = clouds(rows=20000)
    save("a.h5", x, x @ np.arange(8.0))
    climbing = ["train", "a.h5", "--optimizer", "adamw", "--warmup", 0.99, "--epochs", 10, *options]
    peak = easgd.json(*climbing, "--out", "calm.h5", ranks=ranks)["lr"]
    done = easgd.run(*climbing, "--weight-decay", 4 / peak, ranks=ranks)
    with h5py.File("run.h5") as run:
        assert run.attrs["status"] == "finished" and run["summary"].attrs["rollbacks"] >= 1
        assert np.all(np.diff(run["center/samples"]) > 0) and np.all(np.diff(run["center/seconds"]) >= 0)
        assert run["center/samples"][-1] == 200000 and settings()["lr"] < peak
    assert "going back to step" in done.stderr and "going back to step 0," not in done.stderr


@pytest.mark.parametrize("ranks, options", [(0, []), (3, []), (9, []), (3, ["--deterministic"]),
                                            (3, ["--method", "local"]), (3, ["--patience", 5])])
def test_a_short_run_has_a_curve(easgd, ranks, options):
    easgd.run("train", save("a.h5", *clouds(rows=20000, features=100)), "--hidden", 64, "--epochs", 1,
              "--holdout", 0.1, *options, ranks=ranks)
    epochs = read("run.h5", "center/epoch")
    assert len(epochs) >= 15 and np.diff(epochs).max() < 0.15


@pytest.mark.parametrize("ranks", [0, 3])
def test_refinement_stops_and_resumes(easgd, ranks):
    """The steps are made to do next to nothing, so that time runs out among the full passes."""
    x, y = clouds(rows=30000, features=100, classes=10)
    train = ["train", save("a.h5", np.cumsum(x, axis=1), y), "--l2", 1e-6, "--steps", 1, "--refine", "yes"]
    whole = easgd.json(*train, "--out", "whole.h5", ranks=ranks)
    parts = [easgd.json(*train, "--max-time", 1e-9, ranks=ranks)]
    while parts[-1]["status"] == "stopped" and len(parts) < 200:
        seconds = 1e-9 if len(parts) < 3 else 100
        parts.append(easgd.json(*train, "--resume", "--max-time", seconds, ranks=ranks))
    assert parts[0]["reason"] == "max-time"
    assert min(part["train_loss"] for part in parts[:-1]) < 0.9 * whole["baseline_loss"]
    assert parts[-1]["objective"] == pytest.approx(whole["objective"], rel=1e-4)


def test_the_first_lines_and_the_summary_name_the_center(easgd):
    save("a.h5", *clouds())
    for ranks, options, center in (3, [], "mean"), (4, ["--lr", 0.1], "mean"), (3, ["--alpha", 0.3], "pull"):
        done = easgd.run("train", "a.h5", "--force", "--json", *options, ranks=ranks)
        assert f"easgd, center {center}" in done.stderr and f'"center": "{center}"' in done.stdout
