"""A run that ends before its last step still ends with a good model."""

import numpy as np
import pytest
from problems import clouds, read, save, settings


def plane(rows=20000):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 10))
    return save("a.h5", x, x @ np.linspace(1, 2, 10) + 0.1 * random.normal(size=rows))


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("options", [[], ["--window", 100]])
def test_min_change_ends_a_long_run_at_the_optimum(easgd, ranks, options):
    found = easgd.json("train", plane(), "--epochs", 10000, "--min-change", 0.01, *options, ranks=ranks)
    assert found["reason"] == "min-change" and found["train_r2"] > 0.9994


def test_min_change_waits_for_the_warm_up(easgd):
    found = easgd.json("train", plane(), "--epochs", 100, "--warmup", 0.5, "--lr", 0.001, "--window", 100,
                       "--min-change", 0.01)
    assert found["epochs"] > 50 and found["train_r2"] > 0.9994


def test_the_rate_and_the_warm_up_do_not_follow_a_very_long_run(easgd):
    chosen = []
    for epochs in (1e3, 1e6):
        easgd.run("train", plane(), "--epochs", epochs, "--max-time", 0.01, "--force")
        chosen.append((settings()["lr"], settings()["warmup"] * epochs))
    assert chosen[0] == pytest.approx(chosen[1], rel=1e-3)


@pytest.mark.parametrize("name, ranks", [("linear", 0), ("linear", 3), ("mlp", 0)])
def test_a_time_limit_gives_a_good_model(easgd, name, ranks):
    found = easgd.json("train", plane(), "--model", name, "--epochs", 1e6, "--max-time", 1, ranks=ranks)
    assert found["reason"] == "max-time"
    assert easgd.json("predict", "run.h5", "a.h5")["r2"] > 0.998


def last_rate():
    return read("run.h5", "workers/lr")[-1] / settings()["lr"]


@pytest.mark.parametrize("options", [["--lr", 0.01], ["--deterministic"], ["--schedule", "constant"]])
def test_a_time_limit_leaves_alone_a_rate_that_the_user_has_fixed(easgd, options):
    easgd.run("train", plane(), "--epochs", 1e6, "--max-time", 0.3, "--warmup", 0, "--eval-every", 500,
              *options)
    assert last_rate() > 0.95


def test_the_rate_cools_before_a_time_limit_and_a_resume_takes_it_up_again(easgd):
    limited = ["train", plane(), "--epochs", 1e6, "--eval-every", 500, "--warmup", 0, "--resume"]
    easgd.run(*limited, "--max-time", 1)
    reports = len(read("run.h5", "workers/lr"))
    assert last_rate() < 0.7
    easgd.run(*limited, "--max-time", 0.5)
    assert read("run.h5", "workers/lr")[reports] > 0.95 * settings()["lr"]


@pytest.mark.parametrize("ranks", [0, 3])
def test_patience_keeps_the_best_center(easgd, ranks):
    save("new.h5", *clouds(rows=1000, features=30, seed=1))
    save("a.h5", *clouds(rows=200, features=30))
    found = easgd.json("train", "a.h5", "--validate", "new.h5", "--model", "mlp", "--epochs", 300,
                       "--patience", 20, ranks=ranks)
    losses = read("run.h5", "center/validation_loss")
    assert found["reason"] == "patience" and losses[-1] > 1.1 * losses.min()
    assert found["validation_loss"] == pytest.approx(losses.min(), rel=1e-5)
    assert easgd.json("predict", "run.h5", "new.h5")["loss"] == pytest.approx(losses.min(), rel=1e-5)


@pytest.mark.parametrize("ranks", [0, 3])
def test_target_accuracy_ends_at_the_first_center_that_has_it(easgd, ranks):
    train = ["train", save("a.h5", *clouds()), "--validate", save("new.h5", *clouds(seed=1)),
             "--model", "mlp", "--epochs", 20, "--eval-every", 4, "--force"]
    found = easgd.json(*train, "--target-accuracy", 0.8, ranks=ranks)
    accuracies = read("run.h5", "center/validation_accuracy")
    assert found["reason"] == "target" and found["epochs"] < 20
    assert accuracies[:-1].max() < 0.8 <= accuracies[-1]
    assert easgd.json("predict", "run.h5", "new.h5")["accuracy"] == accuracies[-1]
    assert easgd.json(*train, "--target-accuracy", 1, ranks=ranks)["reason"] == "completed"
