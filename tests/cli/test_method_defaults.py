"""Each method gets an optimizer and a rate that suit it, and the batch follows one rule."""

import numpy as np
import pytest
from problems import clouds, model, objective, optimum, read, save, settings

METHODS = ["easgd", "sync-easgd", "downpour", "local", "diloco"]


def correlated(rows, width=64):
    """Columns that follow four hidden ones, so that a rate which is too high overshoots along those."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(rows, 4))
    return hidden @ random.normal(size=(4, width)) + 0.1 * random.normal(size=(rows, width)), hidden


def train(easgd, method, ranks, *options):
    """With a length of its own, so that nothing but the method brings the run to its result."""
    done = easgd.run("train", "a.h5", "--method", method, "--epochs", 30, "--deterministic", *options,
                     ranks=ranks)
    assert "too high" not in done.stderr


@pytest.mark.parametrize("method, ranks", [*((name, 3) for name in METHODS), ("downpour", 7), ("diloco", 7)])
@pytest.mark.parametrize("figure, least", [("accuracy", 0.93), ("r2", 0.95)])
def test_a_network_learns_under_every_method(easgd, method, ranks, figure, least):
    x, hidden = correlated(4000)
    y = np.sin(1.5 * hidden[:, 0]) + hidden[:, 1] * hidden[:, 2] / 2
    y = (y > 0).astype(int) if figure == "accuracy" else y
    save("a.h5", x[:3000], y[:3000])
    train(easgd, method, ranks, "--model", "mlp")
    assert easgd.json("predict", "run.h5", save("new.h5", x[3000:], y[3000:]))[figure] > least


@pytest.mark.parametrize("method, options", [*((name, []) for name in METHODS), ("downpour", ["--tau", 20])])
@pytest.mark.parametrize("classes", [False, True])
def test_a_linear_model_converges_under_every_method(easgd, method, options, classes):
    x, y = clouds(rows=8000)
    y = y if classes else y + x[:, 0] / 3
    save("a.h5", x, y)
    train(easgd, method, 5, "--l2", 0, *options)
    assert objective(x, y, 0, *model()) < 1.005 * optimum(x, y)


def test_a_given_rate_keeps_the_usual_optimizer(easgd):
    easgd.run("train", save("a.h5", *clouds()), "--model", "mlp", "--method", "diloco", "--lr", 0.01,
              "--epochs", 1)
    assert settings()["optimizer"] == "nesterov"


def batch_of(easgd, *options, ranks):
    return easgd.json("train", "a.h5", "--steps", 8, "--force", *options, ranks=ranks)["batch"]


def test_the_batch_does_not_jump_with_the_model_or_the_kind_of_run(easgd):
    x, y = clouds(rows=40000, features=16)
    save("a.h5", x.astype(np.float32), y)
    small = batch_of(easgd, "--hidden", "128,64", ranks=3)
    assert batch_of(easgd, "--hidden", "512,512", ranks=3) == small
    assert batch_of(easgd, "--hidden", "128,64", "--deterministic", ranks=3) == small
    assert batch_of(easgd, "--hidden", "128,64", ranks=5) == small / 2
    assert batch_of(easgd, "--hidden", "128,64", "--epochs", 1, ranks=3) == small / 2


def test_a_wide_classifier_starts_with_about_half_of_its_units_on(easgd):
    x, y = clouds(rows=1000, features=300)
    easgd.run("train", save("a.h5", x, y), "--hidden", 128, "--batch", 64, "--steps", 1)
    stored = read("run.h5", "model/parameters")
    weights, biases = stored[:128 * 300].reshape(128, 300), stored[128 * 300:128 * 301]
    assert np.mean((x - x.mean(axis=0)) @ weights.T + biases > 0) == pytest.approx(0.5, abs=0.05)
