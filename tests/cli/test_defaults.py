"""With no tuning, train ends near the exact optimum, whatever the data, the optimizer or the workers."""

import numpy as np
import pytest
import scipy.sparse
from problems import clouds, model, objective, optimum, save, settings, words
from shard_reading import read_shard


def ill_conditioned(random):
    hidden = random.normal(size=(3000, 12))
    mixed = (hidden * np.logspace(0, -4, 12)) @ np.linalg.qr(random.normal(size=(12, 12)))[0]
    return mixed * np.logspace(-1, 6, 12) + 1000, hidden


def heavy_tailed(random):
    x = random.standard_t(2, size=(40000, 5))
    return x, x


def rare_levels(random):
    x = np.eye(30, dtype=np.float32)[np.minimum(random.zipf(2.5, 40000), 30) - 1]
    return x, x * np.sqrt(np.arange(30))


def timestamps(random):
    x = random.normal(size=(1000, 3))
    return x * [100, 1, 0] + [1.7e9, 0, 42], x * [1, 1, 0]


def tiny(random):
    x = random.normal(size=(15, 2))
    return x, x


def wide_and_sparse(random):
    x = words(random, 5000, 3000)
    return (x @ scipy.sparse.diags(10 ** random.uniform(-1, 2, 3000))).tocsr().sorted_indices(), x


def labelled(features, kind):
    """`features` gives the rows, and the form of them in which the labels are linear."""
    random = np.random.default_rng(7)
    x, signal = features(random)
    scores = signal @ random.normal(size=(signal.shape[1], 3))
    if kind == "linear":
        return x, 1e8 + 1e5 * (scores[:, 0] + 0.3 * scores.std() * random.normal(size=len(scores)))
    scores = scores - scores.mean(axis=0) + random.gumbel(size=scores.shape)
    return x, scores[:, :2 if kind == "logistic" else 3].argmax(axis=1)


def excess(easgd, x, y, l2, *options, ranks=0):
    easgd.run("train", save("a.h5", x, y), "--scale", "none", "--l2", l2, *options, ranks=ranks)
    return objective(x, y, l2, *model()) / optimum(x, y, l2) - 1


@pytest.mark.parametrize("kind", ["linear", "logistic", "softmax"])
@pytest.mark.parametrize("features",
                         [ill_conditioned, heavy_tailed, rare_levels, timestamps, tiny, wide_and_sparse])
def test_awkward_features(easgd, features, kind):
    l2 = 1e-2 if features in (tiny, wide_and_sparse) else 1e-5
    assert excess(easgd, *labelled(features, kind), l2) < 0.005
    assert settings()["model"] == kind


@pytest.mark.parametrize("kind", ["linear", "logistic"])
@pytest.mark.parametrize("option", [
    *(f"--optimizer={name}" for name in "sgd momentum nesterov adam adamw rmsprop adagrad".split()),
    "--batch=1", "--batch=100000", "--schedule=cosine", "--precision=float32"])
def test_one_choice_of_the_users_leaves_the_rest_right(easgd, kind, option):
    def unscaled(random):
        x = random.normal(size=(400, 4))
        return (x + 3) * [0.01, 1, 50, 1e4], x

    assert excess(easgd, *labelled(unscaled, kind), 0, option) < 0.005


@pytest.mark.parametrize("kind, ranks", [("linear", 3), ("logistic", 5), ("linear", 9)])
def test_several_workers(easgd, kind, ranks):
    assert excess(easgd, *labelled(ill_conditioned, kind), 1e-5, ranks=ranks) < 0.005


def test_separable_classes(easgd):
    x, _ = clouds(rows=1000)
    y = (x[:, 0] + x[:, 1] > 0).astype(int)
    assert excess(easgd, x, y, 1e-4) < 0.005
    easgd.run("train", "a.h5", "--force")
    assert easgd.json("predict", "run.h5", "a.h5")["accuracy"] >= 0.998


def test_repeated_columns_share_their_weight(easgd):
    x = np.random.default_rng(0).normal(size=(500, 1))
    easgd.run("train", save("a.h5", np.c_[x, x, np.ones(500)], 6 * x[:, 0] + 0.5))
    assert np.append(*model()) == pytest.approx([3, 3, 0, 0.5], abs=1e-6)


def test_a_network_fits_large_unscaled_targets(easgd):
    x = np.random.default_rng(0).uniform(0, 1000, size=(2000, 2))
    y = 1e9 + 1e6 * np.sin(x[:, 0] / 200) * np.cos(x[:, 1] / 300)
    found = easgd.json("train", save("a.h5", x, y), "--model", "mlp", "--scale", "none", "--holdout", 0.2)
    assert found["validation_rmse"] < 0.05 * y.std()


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("name, best", [("heart_scale", 0.3385445200), ("a9a", 0.3327133075),
                                        ("segment.scale", 0.3974154004)])
def test_public_classes(easgd, public_data, name, best, ranks):
    found = easgd.json("train", public_data / "libsvm" / name, "--scale", "none", "--l2", 1e-3, ranks=ranks)
    assert found["objective"] == pytest.approx(found["train_loss"] + 5e-4 * np.sum(model()[0] ** 2))
    assert best - 1e-6 < found["objective"] < 1.002 * best


def test_public_regressions(easgd, public_data):
    wine = public_data / "csv/winequality-red.csv"
    easgd.run("train", wine, "--model", "linear", "--target", "quality")
    assert easgd.json("predict", "run.h5", wine)["r2"] == pytest.approx(0.360552, abs=2e-4)

    # Import makes the same design, with its fills and levels.
    houses = [public_data / "csv/california_housing.csv", "--target", "median_house_value"]
    easgd.run("import", *houses, "--out", "houses.h5")
    x, y, _ = read_shard("houses.h5")
    found = easgd.json("train", *houses, "--model", "linear", "--force")
    assert found["train_r2"] == pytest.approx(1 - 2 * optimum(x, y) / y.var(), abs=2e-4)


@pytest.mark.parametrize("name, target, least",
                         [("penguins", "species", 0.97), ("titanic_train", "Survived", 0.77)])
def test_public_tables(easgd, public_data, name, target, least):
    train = ["train", public_data / f"csv/{name}.csv", "--target", target, "--holdout", 0.25, "--force"]
    accuracies = [easgd.json(*train, "--seed", seed)["validation_accuracy"] for seed in range(1, 6)]
    assert np.mean(accuracies) >= least
    if name == "titanic_train":
        table = easgd.run("predict", "run.h5", public_data / "csv/titanic_test.csv").stdout
        assert len(table.splitlines()) == 1 + 418
