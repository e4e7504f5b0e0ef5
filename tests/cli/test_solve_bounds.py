"""solve within bounds reaches the constrained optimum, with an honest error."""

import numpy as np
import pytest
from scipy import optimize, sparse
from systems import assert_honest, attempt, conditioned, error, scan, scattered, solve, stored, write_system


def planted(random, a, low, high, ridge=0.0):
    """A b for which a chosen x is the optimum, with a third of its entries at each bound, and that x."""
    n = a.shape[1]
    side = np.arange(n) % 3 - 1
    side[side * np.isinf([low, 0, high])[side + 1] != 0] = 0
    x = np.choose(side + 1, [low, max(low, -1) + random.uniform(0.1, 0.9, n), high])
    dense = a.toarray() if sparse.issparse(a) else a
    smallest = np.linalg.svd(dense[:4 * n], compute_uv=False)[-1]
    pull = side * random.uniform(0.1, 1, n) * smallest**2 + ridge * x
    return a @ x + np.linalg.lstsq(dense.T, pull, rcond=None)[0], x


@pytest.mark.parametrize("rows, columns, condition, ranks", [
    (30, 12, 10, 0), (30, 12, 1e4, 3), (200, 90, 1e5, 0), (6000, 40, 1, 0), (6000, 40, 1e4, 2)])
@pytest.mark.parametrize("bounds, low, high", [("0:", 0, np.inf), ("-0.25:0.75", -0.25, 0.75)])
def test_a_planted_optimum(easgd, rows, columns, condition, ranks, bounds, low, high):
    random = np.random.default_rng(1)
    a = conditioned(random, rows, columns, condition)
    b, solution = planted(random, a, low, high)
    x, summary = solve(easgd, a, b, "--bounds", bounds, ranks=ranks)
    assert low <= x.min() and x.max() <= high
    assert summary["estimated_error"] < 1e-10 + 1e-13 * condition**2
    assert error(x, solution) < 2 * summary["estimated_error"] + 1e-15 * condition
    assert summary["at_bounds"] == np.sum((x == low) | (x == high)) >= columns // 4


@pytest.mark.parametrize("l2, ranks", [(0, 0), (1e-3, 0), (1e-3, 2)])
def test_a_sparse_system_with_rows_and_columns_of_many_sizes(easgd, l2, ranks):
    random = np.random.default_rng(2)
    a = sparse.diags(np.geomspace(0.1, 10, 900)) @ scattered(random, 900, 300, 6) @ sparse.diags(
        np.geomspace(0.1, 10, 300))
    b, solution = planted(random, a, 0, 1, 900 * l2)
    x, summary = solve(easgd, a, b, "--bounds", "0:1", "--l2", l2, ranks=ranks)
    assert error(x, solution) < 1e-10 and summary["estimated_error"] < 1e-10


@pytest.mark.parametrize("ranks", [0, 2, 5])
def test_a_scan_meets_the_conditions_of_its_optimum(easgd, ranks):
    a, b, image = scan(easgd, 32, 40)
    summary = easgd.json("solve", "scan.h5", "--nonnegative", "--l2", 1e-3, ranks=ranks)
    x, ridge = stored(), 1e-3 * len(b)
    gradient = (a @ x - b) @ a + ridge * x
    slope = np.where(x > 0, gradient, np.minimum(gradient, 0))
    assert x.min() == 0 and np.linalg.norm(slope) / ridge < 1e-8 * np.linalg.norm(x)
    assert summary["methods_used"] == "dual kaczmarz" and error(x, image) < 0.2
    loose = easgd.json("solve", "scan.h5", "--nonnegative", "--l2", 1e-3, "--tol", 1e-4, "--force")
    assert loose["steps"] < summary["steps"] and error(stored(), x) <= loose["estimated_error"] <= 1e-4


@pytest.mark.parametrize("rows, columns", [(40, 15), (15, 40)])
def test_the_intercept_is_free(easgd, rows, columns):
    random = np.random.default_rng(3)
    a, b = random.standard_normal((rows, columns)), random.standard_normal(rows) - 5
    x, summary = solve(easgd, a, b, "--nonnegative", "--intercept", "--l2", 0.1)
    stacked = np.vstack([a - a.mean(axis=0), np.sqrt(0.1 * rows) * np.eye(columns)])
    slopes = optimize.nnls(stacked, np.r_[b - b.mean(), np.zeros(columns)])[0]
    assert_honest(x, summary, np.r_[slopes, np.mean(b - a @ slopes)])


def test_a_consistent_system_whose_zeros_nothing_presses_on(easgd):
    random = np.random.default_rng(4)
    solution = np.maximum(random.integers(-9, 9, 40), 0).astype(float)
    for rows in 80, 30:
        a = random.integers(-9, 9, (rows, 40)).astype(float)
        x, summary = solve(easgd, a, a @ solution, "--nonnegative")
        assert x.min() >= 0 and summary["residual_norm"] < 1e-10 and summary["estimated_error"] < 1e-10
        assert rows < 40 or error(x, solution) < 1e-13


@pytest.mark.parametrize("ranks", [0, 2])
def test_gradients_below_the_rounding_of_x_still_decide(easgd, ranks):
    random = np.random.default_rng(7)
    a = conditioned(random, 80, 10, 1e10)
    b = a @ np.maximum(random.standard_normal(10), 0) + 1e-8 * random.standard_normal(80)
    x, summary = solve(easgd, a, b, "--nonnegative", ranks=ranks)
    assert error(x, optimize.nnls(a, b)[0]) < 1e-6 and summary["estimated_error"] < 1e-4


def test_an_ill_posed_problem_without_a_ridge(easgd):
    t = np.linspace(0, 1, 80)
    a = np.exp(-(t[:, None] - t) ** 2 / 0.005)
    b = a @ (abs(t - 0.4) < 0.1) + 0.01 * np.random.default_rng(5).standard_normal(80)
    x, _ = solve(easgd, a, b, "--nonnegative")
    assert error(x, optimize.nnls(a, b)[0]) < 1e-8


@pytest.mark.parametrize("bounds, scale, solution", [
    ("0:", 1, [0, 0]), ("2:2", 1, [2, 2]), (":-1.5", 1, [-1.5, -2]),
    ("-1.5e100:", 1e-100, [-1e100, -1.5e100])])
def test_edges(easgd, bounds, scale, solution):
    x, _ = solve(easgd, scale * np.eye(2), [-1, -2], "--bounds", bounds)
    np.testing.assert_allclose(x, solution)


@pytest.mark.parametrize("method, ranks", [("kaczmarz", 0), ("averaged", 0), ("elastic", 3)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_row_methods_stay_within_bounds(easgd, method, ranks, layout):
    """The system is wide, so only the bounds single out its solution."""
    random = np.random.default_rng(6)
    a, solution = random.standard_normal((24, 30)), np.r_[np.ones(4), np.zeros(26)]
    x, summary = attempt(easgd, write_system(layout(a), a @ solution), "--method", method, "--nonnegative",
                         "--steps", 60000, ranks=ranks)
    assert x.min() >= 0 and error(x, solution) < 1e-3
    assert_honest(x, summary, solution)


def test_a_solve_that_runs_out_of_steps_keeps_a_feasible_x_to_go_on_from(easgd):
    scan(easgd, 24, 30)
    x, cut = attempt(easgd, "scan.h5", "--bounds", "0:1", "--steps", 20)
    assert cut["status"] == "failed" and x.min() == 0 and x.max() <= 1
    _, rest = attempt(easgd, "scan.h5", "--bounds", "0:1", "--start", "run.h5")
    assert rest["converged"] and rest["residual_norm"] < cut["residual_norm"]
