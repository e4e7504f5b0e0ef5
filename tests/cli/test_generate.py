"""easgd generate: the rows follow the truth that is stored with them."""

from pathlib import Path

import numpy as np
import pytest
from problems import loss_and_slope, read


def truth(path):
    return read(path, "truth/coefficients"), read(path, "truth/intercept")


def test_a_chosen_plane(easgd):
    easgd.run("generate", "linear", "--coefficients", "5,3", "--intercept", 8, "--uniform", "0,10",
              "--noise", 0.5, "--out", "plane.h5")
    x, y = read("plane.h5", "x"), read("plane.h5", "y")
    assert x.shape == (10000, 2) and 0 <= x.min() < 0.01 and 9.99 < x.max() < 10
    errors = y - (5 * x[:, 0] + 3 * x[:, 1] + 8)
    assert abs(errors.mean()) < 0.02 and errors.std() == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize("shape", [[], ["--nonzeros", 5], ["--condition", 1e4]])
def test_a_system_without_noise_is_consistent(easgd, shape):
    easgd.run("generate", "linear", "--rows", 500, "--features", 30, "--noise", 0, *shape, "--out", "a.h5")
    assert read("a.h5", "x") @ truth("a.h5")[0][0] == pytest.approx(read("a.h5", "y"), abs=1e-13)


def test_scaling_columns_does_not_cure_the_condition(easgd):
    easgd.run("generate", "linear", "--features", 40, "--condition", 1e4, "--out", "a.h5")
    x = read("a.h5", "x")
    assert np.linalg.cond(x) == pytest.approx(1e4, rel=0.1)
    assert np.linalg.cond(x / x.std(axis=0)) > 3e3


@pytest.mark.parametrize("kind", ["classes", "sparse"])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_truth_gives_the_chance_of_each_label(easgd, kind, classes):
    easgd.run("generate", kind, "--classes", classes, "--features", 200, "--rows", 20000, "--out", "a.h5")
    x, y = read("a.h5", "x"), read("a.h5", "y")
    coefficients, intercept = truth("a.h5")
    scores = x @ coefficients.T + intercept
    sharper, exact, blunter = (loss_and_slope(scores * factor, y)[0] for factor in (1.2, 1, 0.8))
    assert exact < min(sharper, blunter)
    assert np.bincount(y).min() > 0.6 * len(y) / classes


def test_sparse_rows_are_like_text(easgd):
    easgd.run("generate", "sparse", "--rows", 2000, "--out", "a.h5")
    x = read("a.h5", "x")
    assert x.shape == (2000, 2**20) and x.has_canonical_format and 69 < x.nnz / 2000 < 73
    assert np.ravel(x.multiply(x).sum(axis=1)) == pytest.approx(1, rel=1e-5)


def test_a_surrogate_follows_its_formula(easgd):
    easgd.run("generate", "surrogate", "--rows", 200, "--out", "a.h5")
    easgd.run("generate", "surrogate", "--rows", 200, "--out", "a.csv")
    x, y = read("a.h5", "x"), read("a.h5", "y")
    p, z = x.T[:, :, None], np.linspace(0, 1, 64)
    peak = (0.5 + p[0]) * np.exp(-(z - p[1]) ** 2 / (0.01 + 0.05 * p[2]))
    wave = 0.3 * p[3] * np.sin(2 * np.pi * ((1 + 2 * p[4]) * z + p[5]))
    assert x.shape == (200, 8) and 0 <= x.min() < 0.01 and 0.99 < x.max() < 1
    np.testing.assert_allclose(y, peak + wave + p[6] * z ** (1 + p[7]), atol=1e-12)
    assert np.array_equal(np.loadtxt("a.csv", delimiter=",", skiprows=1), np.hstack([x, y]))


def test_images_are_told_apart_by_shape_and_not_by_a_linear_model(easgd):
    problem = ["generate", "images", "--rows", 2000, "--shape", "10,9,2"]
    easgd.run(*problem, "--noise", 0, "--out", "clean.h5")
    easgd.run(*problem, "--out", "a.h5")
    clean, x, y = read("clean.h5", "x"), read("a.h5", "x"), read("a.h5", "y")
    assert x.shape == (2000, 10, 9, 2) and x.dtype == np.uint8
    assert np.std(x - clean.astype(float)) == pytest.approx(16, rel=0.05)
    classes_of_figures = {}
    for image, label in zip(clean[..., 0], y):
        figure = np.argwhere(image != np.median(image))
        classes_of_figures.setdefault((figure - figure.min(axis=0)).tobytes(), set()).add(label)
    assert sorted(map(tuple, classes_of_figures.values())) == [(k,) for k in range(10)]
    flat = x.reshape(2000, -1) - 128.0
    fit = np.linalg.lstsq(flat[:1500], np.eye(10)[y[:1500]], rcond=None)[0]
    assert np.mean((flat[1500:] @ fit).argmax(axis=1) == y[1500:]) < 0.2


def test_rows_do_not_depend_on_ranks_or_format(easgd):
    problem = ["generate", "classes", "--rows", 1001]
    easgd.run(*problem, "--out", "one.h5")
    easgd.run(*problem, "--out", "shards", "--shards", 5, ranks=3)
    easgd.run(*problem, "--out", "table.csv")
    x = read("one.h5", "x")
    shards = [read(path, "x") for path in sorted(Path("shards").glob("*.h5"))]
    assert np.array_equal(x, np.concatenate(shards))
    assert np.array_equal(x, np.loadtxt("table.csv", np.float32, delimiter=",", skiprows=1)[:, :-1])


def test_another_part_shares_only_the_truth(easgd):
    for part in (0, 1):
        easgd.run("generate", "linear", "--rows", 100, "--part", part, "--out", f"{part}.h5")
    assert np.array_equal(truth("0.h5")[0], truth("1.h5")[0])
    assert not np.isin(read("0.h5", "y"), read("1.h5", "y")).any()


@pytest.mark.parametrize("arguments, words", [
    (["spiral", "--out", "a.h5"], "spiral"),
    (["linear"], "--out"),
    (["classes", "--condition", 10, "--out", "a.h5"], "--condition"),
    (["linear", "--coefficients", "1,2", "--features", 3, "--out", "a.h5"], "2 coefficients for 3"),
    (["linear", "--uniform", "3", "--out", "a.h5"], "low and a high"),
    (["sparse", "--out", "a.csv"], "dense"),
    (["surrogate", "--features", 3, "--out", "a.h5"], "--features"),
    (["images", "--shape", "4,9", "--out", "a.h5"], "at least 5"),
    (["images", "--classes", 11, "--out", "a.h5"], "at most 10"),
])
def test_refusals_write_nothing(easgd, arguments, words):
    assert words in easgd.refusal("generate", *arguments)
    assert not list(Path().iterdir())
