"""Small problems of many shapes, drawn from a seed: with no options, train is exact where there is an exact
answer, and never worse than a constant on new rows. EASGD_DRAWS=100 draws a hundred times as many."""

import os

import numpy as np
import pytest
import scipy.sparse
from problems import model, save, settings, words

WORKERS = (0, 3, 9)  # as ranks


def collinear(random, rows):
    hidden = random.normal(size=(rows, random.integers(2, 6)))
    mixed = hidden @ random.normal(size=(hidden.shape[1], 4))
    twin = hidden[:, 0] + 10 ** random.uniform(-5, -1) * random.normal(size=rows)
    return np.c_[hidden, mixed, twin], hidden


def nested(random, rows):
    towns = random.integers(8, 40)
    town = np.minimum(random.zipf(1.5, rows), towns) - 1
    x = np.c_[np.eye(towns)[town], np.eye(4)[town % 4], random.normal(size=rows)]
    return x, x


def rare(random, rows):
    x = np.c_[random.normal(size=(rows, 2)), random.random((rows, 6)) < 4 / rows]
    return x, x


def near_constant(random, rows):
    x = random.normal(size=(rows, 3))
    return np.c_[x, np.where(random.random(rows) < 0.1, 0.1 + 0.2, 0.3), 1e9 + 100 * x[:, 0] ** 2], x


def skewed(random, rows):
    x = np.exp(random.uniform(0.5, 1.5) * random.normal(size=(rows, 5))) * 10 ** random.uniform(-3, 6, 5)
    return x, np.log(x)


def wide(random, rows):
    x = random.normal(size=(rows, int(rows * random.uniform(0.2, 1))))
    return x, x[:, :5]


def sparse(random, rows):
    x = words(random, rows, random.integers(200, 5000))
    return x, x[:, :50].toarray()


def plain(random, rows):
    x = random.normal(size=(rows, random.integers(1, 20)))
    return x, x


# The features, how much of the labels is noise, and how far a class is from being half of the rows.
SHAPES = {features.__name__: (features, None, 0)
          for features in (collinear, nested, rare, near_constant, skewed, wide, sparse)}
SHAPES |= {"separable": (plain, 0, 0), "imbalanced": (plain, None, 2), "noise": (plain, 1, 0)}


def draw(shape, seed, numbers):
    """Training rows, and as many new ones."""
    random = np.random.default_rng([seed, numbers, *shape.encode()])
    features, noise, skew = SHAPES[shape]
    rows = int(np.exp(random.uniform(np.log(60), np.log(300 if shape == "wide" else 2000))))
    x, signal = features(random, 2 * rows)
    scores = signal @ random.normal(size=(signal.shape[1], 1 if numbers else random.integers(2, 5)))
    noise = random.uniform(0.05, 0.9) if noise is None else noise
    scores = ((1 - noise) * (scores - scores.mean(axis=0)) / scores.std(axis=0)
              + noise * random.normal(size=scores.shape))
    if numbers:
        y = 10 ** random.uniform(-3, 6) * (np.exp(scores[:, 0]) if skew else scores[:, 0] + 5)
    else:
        scores[:, 0] += skew
        y = scores.argmax(axis=1)
        y[:scores.shape[1]] = range(scores.shape[1])
    return (x[:rows], y[:rows]), (x[rows:], y[rows:])


def row_losses(y, predictions):
    if y.dtype.kind == "f":
        return (predictions - y) ** 2
    probabilities = np.broadcast_to(predictions, (len(y), predictions.shape[-1]))
    return -np.log(np.maximum(probabilities[range(len(y)), y], 1e-15))


def assert_no_worse_than_a_constant(easgd, y, new):
    easgd.run("predict", "run.h5", save("new.h5", *new), "--out", "new.csv", "--force")
    table = np.loadtxt("new.csv", delimiter=",", skiprows=1, ndmin=2)
    numbers = y.dtype.kind == "f"
    constant = row_losses(new[1], y.mean() if numbers else np.bincount(y) / len(y))
    excess = row_losses(new[1], table[:, 0] if numbers else table[:, 1:]) - constant
    # One standard error is that of the new rows; the training rows, which are as many, bring another.
    assert excess.mean() <= 3 * np.sqrt(2) * excess.std() / np.sqrt(len(excess)) + 0.01 * constant.mean()


def assert_at_the_optimum(x, y):
    """Of least squares, or of the ridge that the run chose; returns the rows for each coefficient."""
    is_sparse = scipy.sparse.issparse(x)
    x = x.toarray() if is_sparse else x
    size = np.sqrt((x**2).sum(axis=0) / np.maximum((x != 0).sum(axis=0), 1)) if is_sparse else x.std(axis=0)
    used = size > 1e-12 * abs(x).max(axis=0)
    z, l2 = (x - x.mean(axis=0))[:, used] / size[used], settings()["l2"]
    left, values, _ = np.linalg.svd(z / np.sqrt(len(y)), full_matrices=False)
    kept = values > 1e-9
    explained = (left.T @ (y - y.mean()))[kept] ** 2 * values[kept] ** 2 / (values[kept] ** 2 + l2)
    least = y.var() - explained.sum() / len(y)
    coefficients, intercept = model()
    found = np.mean((x @ coefficients[0] + intercept - y) ** 2) + l2 * np.sum((coefficients * size) ** 2)
    assert found <= 1.001 * least + 1e-9 * y.var()
    return len(y) / kept.sum()


CASES = [(shape, seed) for seed in range(int(os.environ.get("EASGD_DRAWS", 1))) for shape in SHAPES]


@pytest.mark.parametrize("numbers", [True, False], ids=["numbers", "classes"])
@pytest.mark.parametrize("shape, seed", CASES)
def test_defaults(easgd, shape, seed, numbers):
    (x, y), new = draw(shape, seed, numbers)
    turn = seed + numbers + list(SHAPES).index(shape)
    easgd.run("train", save("a.h5", x, y), ranks=WORKERS[turn % 3])
    assert settings()["model"] == "linear" if numbers else settings()["l2"] > 0
    if numbers:
        rows_each = assert_at_the_optimum(x, y)
        assert settings()["l2"] == 0 or rows_each < 70
    assert_no_worse_than_a_constant(easgd, y, new)

    easgd.run("train", "a.h5", "--model", "mlp", "--force", ranks=WORKERS[(turn + 1) % 3])
    assert_no_worse_than_a_constant(easgd, y, new)
