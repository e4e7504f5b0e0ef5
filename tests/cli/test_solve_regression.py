"""solve as a regression: weights, several right-hand sides, standard errors and predictions."""

import csv
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from scipy import sparse
from systems import assert_honest, conditioned, error, lapack, scattered, solve, stored


def standard_errors(a, b, observations=None):
    x, spare = lapack(a, b), (observations or len(a)) - np.linalg.matrix_rank(a)
    deviations = np.linalg.norm(a @ x - b, axis=0) / np.sqrt(spare)
    return np.multiply.outer(np.linalg.norm(np.linalg.pinv(a, 1e-12), axis=1), deviations)


@pytest.mark.parametrize("layout, rows, columns, l2, ranks", [
    (np.asarray, 40, 5, 0, 0), (sparse.csr_matrix, 40, 5, 0, 3), (np.asarray, 12, 30, 0.1, 2),
    (sparse.csr_matrix, 12, 30, 0.1, 0)])
def test_weights_give_the_answer_of_the_scaled_system(easgd, layout, rows, columns, l2, ranks):
    random = np.random.default_rng(1)
    a, b, weights = random.standard_normal((rows, columns)), random.random(rows), np.arange(rows) % 5 / 2
    np.save("weights.npy", weights)
    x, summary = solve(easgd, layout(a), b, "--weights", "weights.npy", "--intercept", "--l2", l2,
                       ranks=ranks)
    a, b = np.sqrt(weights)[:, None] * np.column_stack([a, np.ones(rows)]), np.sqrt(weights) * b
    assert error(x, np.linalg.solve(a.T @ a + np.diag([rows * l2] * columns + [0]), b @ a)) < 1e-12
    assert summary["residual_norm"] == pytest.approx(np.linalg.norm(a @ x - b))
    if l2 == 0:
        np.testing.assert_allclose(stored("standard_errors"), standard_errors(a, b, sum(weights > 0)))


SYSTEMS = {
    "qr": lambda random: random.standard_normal((30, 4)),
    "wide": lambda random: random.standard_normal((20, 50)),
    "cholesky": lambda random: random.standard_normal((9001, 53)),
    "ill-conditioned": lambda random: conditioned(random, 9001, 30, 1e5),
    "null space": lambda random: random.standard_normal((9001, 20)) @ random.standard_normal((20, 30)),
}


@pytest.mark.parametrize("name, sides, ranks", [
    ("qr", 2, 3), ("wide", 3, 0), ("cholesky", 21, 0), ("cholesky", 5, 2), ("ill-conditioned", 3, 0),
    ("null space", 9, 0)])
def test_several_right_hand_sides(easgd, name, sides, ranks):
    """The first side is consistent, the second is zero, and the others are noisy."""
    random = np.random.default_rng(2)
    a = SYSTEMS[name](random)
    b = a @ random.standard_normal((a.shape[1], sides)) + 1e-3 * random.standard_normal((len(a), sides))
    b[:, 0], b[:, 1] = a.sum(axis=1), 0
    b[:, -1] *= 1e120
    x, summary = solve(easgd, a, b, ranks=ranks)
    solution, scales = lapack(a, b), np.linalg.norm(b, axis=0)
    assert np.all(np.linalg.norm(x - solution, axis=0) <= 1e-9 * np.linalg.norm(solution, axis=0))
    assert np.all(abs(stored("residual_norms") - np.linalg.norm(a @ x - b, axis=0)) <= 1e-12 * scales)
    assert summary["right_hand_sides"] == sides and (name != "cholesky" or summary["epochs"] < 8)


def test_consistent_sides_share_one_pass(easgd):
    random = np.random.default_rng(3)
    a, solution = random.standard_normal((40000, 21)), random.standard_normal((21, 13))
    x, summary = solve(easgd, a, a @ solution, ranks=2)
    assert (summary["methods_used"], summary["epochs"]) == ("block kaczmarz", 1)
    assert_honest(x, summary, solution)


@pytest.mark.parametrize("l2, ranks", [(0, 0), (1e-3, 2)])
def test_sparse_sides_share_the_passes_of_an_iteration(easgd, l2, ranks):
    random = np.random.default_rng(4)
    a, b = scattered(random, 40000, 4000, 5), random.standard_normal((40000, 10))
    _, one = solve(easgd, a, b[:, 0], "--l2", l2)
    x, summary = solve(easgd, a, b, "--l2", l2, ranks=ranks)
    assert summary["methods_used"] == "lsqr" and summary["epochs"] < 2.5 * one["epochs"]
    assert np.linalg.norm(a.T @ (a @ x - b) + 40000 * l2 * x) < 1e-9 * np.linalg.norm(a.T @ b)


@pytest.mark.parametrize("options, ranks", [(("--nonnegative",), 0), (("--method", "kaczmarz"), 2),
                                            (("--method", "elastic"), 3), (("--l2", "auto"), 0)])
def test_every_method_takes_several_sides(easgd, options, ranks):
    random = np.random.default_rng(5)
    a, solution = random.standard_normal((30, 3)), random.random((3, 2))
    x, _ = solve(easgd, a, a @ solution, *options, ranks=ranks)
    assert error(x, solution) < 1e-9


@pytest.fixture
def survey(easgd):
    """A table with two targets and weights; its features with a column of ones, and its targets."""
    random = np.random.default_rng(6)
    a, weights = random.standard_normal((25, 2)), np.ones(25)
    b = a @ [[2, 0], [-1, 3]] + [5, 1] + 0.3 * random.standard_normal((25, 2))
    np.savetxt("survey.csv", np.column_stack([a, b, weights]), delimiter=",", header="age,=size,cost,time,w",
               comments="")
    return np.column_stack([a, weights]), b


def test_standard_errors_stand_beside_named_coefficients(easgd, survey):
    a, b = survey
    words = "solve", "survey.csv", "--target", "cost", "--ignore", "time", "--weights", "w", "--intercept"
    printed = easgd.run(*words, "--export", "x.csv").stdout
    expected = standard_errors(a, b[:, 0])
    rows = list(csv.DictReader(Path("x.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == ["age", "'=size", "intercept"]
    np.testing.assert_allclose([float(row["standard_error"]) for row in rows], expected)
    for text in printed, easgd.run("show", "run.h5").stdout:
        assert "standard error" in text and text.split()[-3] == "intercept"
        assert float(text.split()[-1]) == pytest.approx(expected[-1], rel=1e-3)
    again = easgd.json(*words, "--start", "x.csv", "--stop-residual", 100, "--force")
    assert again["solution"] == [float(row["solution"]) for row in rows]


def test_several_sides_are_exported_shown_resumed_and_predicted(easgd, survey):
    a, b = survey
    words = "solve survey.csv --target cost --target time --ignore w --intercept --force".split()
    easgd.run(*words, "--export", "x.csv", "--export", "x.mtx")
    x = stored()
    np.testing.assert_allclose(stored("standard_errors"), standard_errors(a, b))
    assert Path("x.csv").read_text().startswith("solution_cost,solution_time,standard_error_cost,")
    assert np.array_equal(scipy.io.mmread("x.mtx"), x)
    last = easgd.json("show", "run.h5")["coefficients"][-1]
    assert (last["target"], last["name"], last["coefficient"]) == ("time", "intercept", x[2, 1])
    for start in "x.csv", "x.mtx", "run.h5":
        assert easgd.json(*words, "--start", start, "--stop-residual", 100)["solution"] == x.tolist()
    Path("new.csv").write_text("=size,age\n1,2\n0,0\n")
    easgd.run("predict", "run.h5", "new.csv", "--out", "p.npy")
    np.testing.assert_allclose(np.load("p.npy"), np.array([[2, 1, 1], [0, 0, 1]]) @ x)
    Path("gap.csv").write_text("=size,age\n1,\n0,0\n")
    assert "age" in easgd.refusal("predict", "run.h5", "gap.csv")


@pytest.mark.parametrize("sides", [(), (3,)])
def test_predict_takes_a_sparse_solve_with_its_b_in_a_file(easgd, sides):
    random = np.random.default_rng(7)
    a = scattered(random, 60, 9, 3)
    scipy.io.mmwrite("a.mtx", a)
    np.savetxt("b.csv", random.standard_normal((60, *sides)), delimiter=",")
    easgd.run("solve", "a.mtx", "--rhs", "b.csv")
    easgd.run("predict", "run.h5", "a.mtx", "--out", "p.npy")
    np.testing.assert_allclose(np.load("p.npy"), a @ stored(), atol=1e-14)


def test_a_coefficient_that_the_data_does_not_determine_has_no_standard_error(easgd):
    random = np.random.default_rng(8)
    a, b = np.column_stack([random.random(40), np.eye(4)[np.arange(40) % 4], np.ones(40)]), random.random(40)
    solve(easgd, a, b)
    np.testing.assert_allclose(stored("standard_errors"), [standard_errors(a, b)[0], *[np.nan] * 5])


@pytest.mark.parametrize("method", ["cholesky", "banded cholesky"])
def test_standard_errors_on_request_take_a_factor(easgd, method):
    random, n = np.random.default_rng(9), 500 if method == "cholesky" else 1200
    band = sparse.diags([np.full(n, 2.0), random.random(n - 1)], [0, 1])
    a = scattered(random, 2 * n, n, 12) if method == "cholesky" else sparse.vstack([band, band]).tocsr()
    _, summary = solve(easgd, a, random.standard_normal(2 * n), "--standard-errors", "--export", "x.csv")
    variances = np.linalg.inv((a.T @ a).toarray()).diagonal() * summary["residual_norm"] ** 2 / n
    assert summary["methods_used"] == method
    np.testing.assert_allclose(np.loadtxt("x.csv", delimiter=",", skiprows=1, usecols=1), np.sqrt(variances))
