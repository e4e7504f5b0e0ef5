"""The default method of solve gives the right answer and an honest error, on every shape."""

import numpy as np
import pytest
import scipy.io
from scipy import sparse
from systems import (assert_honest, attempt, conditioned, error, exact_solution, lapack, scattered, solve,
                     stored, write_system)

LAYOUTS = [np.asarray, sparse.csr_matrix]


@pytest.mark.parametrize("name, rank, condition", [
    ("well1850.mtx.gz", 712, 111), ("illc1033.mtx.gz", 320, 1.89e4), ("ash958.mtx", 292, 3.2),
    ("lp_share1b.mtx", 117, 1.05e5), ("Ragusa16.mtx", 18, 73.1)])
def test_public_matrices_match_lapack(easgd, public_data, name, rank, condition):
    path = public_data / "mtx" / name
    a = scipy.io.mmread(path)
    rhs = path.with_name(name.replace(".mtx", "_rhs1.mtx"))
    if not rhs.exists():
        rhs = "b.mtx"
        scipy.io.mmwrite(rhs, np.arange(1.0, a.shape[0] + 1)[:, None])
    b = scipy.io.mmread(rhs).ravel()
    solution = lapack(a, b)
    for ranks in 0, 2, 5:
        summary = easgd.json("solve", path, "--rhs", rhs, "--force", ranks=ranks)
        assert error(stored(), solution) < 1e-9
        assert summary["residual_norm"] == pytest.approx(np.linalg.norm(a @ stored() - b), rel=1e-9, abs=1e-8)
        assert summary["rank"] == rank
        assert condition / 2 < summary["condition_estimate"] < 2 * condition


@pytest.mark.parametrize("name, digits", [("Norris", 11.5), ("NoInt2", 14), ("Longley", 11), ("Wampler1", 11),
                                          ("Wampler3", 11), ("Wampler5", 11)])
def test_nist_certified_values_and_standard_errors(easgd, public_data, name, digits):
    lines = (public_data / "nist" / f"{name}.dat").read_text().splitlines()
    fields = [line.split() for line in lines[:60]]
    figures = [row[1:] for row in fields if len(row) == 3 and row[0][0] == "B"]
    certified, deviations = np.array(figures, float).T
    table = np.loadtxt(lines[60:])
    a = np.vander(table[:, 1], 6, True)[:, 1:] if name.startswith("Wampler") else table[:, 1:]
    if name != "NoInt2":
        a = np.column_stack([np.ones(len(a)), a])
    x, _ = solve(easgd, a, table[:, 0])
    assert np.max(np.abs(x / certified - 1)) < 10**-digits
    np.testing.assert_allclose(stored("standard_errors"), deviations, rtol=1e-9, atol=1e-20)


@pytest.mark.parametrize("method", ["auto", "lsqr"])
def test_a_small_residual_does_not_end_lfat5(easgd, public_data, method):
    a, b = scipy.io.mmread(public_data / "mtx" / "LFAT5.mtx"), np.arange(1.0, 15)
    x, summary = solve(easgd, a, b, "--method", method)
    assert_honest(x, summary, exact_solution(a.toarray(), b))
    assert summary["estimated_error"] < 1e-10


@pytest.mark.parametrize("shape", [(60, 20), (20, 20), (12, 40)])
@pytest.mark.parametrize("condition", [1e3, 1e6, 1e9, 1e12])
def test_the_estimate_covers_the_error_and_the_rounding_of_the_data(easgd, shape, condition):
    random = np.random.default_rng([*shape, int(condition)])
    a = conditioned(random, *shape, condition)
    for noise in 0, 1e-4:
        b = a @ random.standard_normal(shape[1]) + noise * random.standard_normal(shape[0])
        x, summary = solve(easgd, a, b)
        assert error(x, exact_solution(a, b)) < 1e-7
        assert_honest(x, summary, exact_solution(np.nextafter(a, random.choice([-1, 1], shape)), b))
        assert summary["condition_estimate"] == pytest.approx(condition, rel=0.5)


@pytest.mark.parametrize("ranks", [0, 3])
@pytest.mark.parametrize("condition, noise, method", [
    (1, 0, "block kaczmarz"), (1, 0.1, "cholesky"), (1e4, 0.1, "cholesky"), (1e9, 0, "qr")])
def test_a_tall_dense_system_ends_at_the_cheapest_stage_that_serves(easgd, ranks, condition, noise, method):
    random = np.random.default_rng(1)
    a = conditioned(random, 12000, 53, condition)
    b = a @ random.standard_normal(53) + noise * random.standard_normal(12000)
    x, summary = solve(easgd, a, b, ranks=ranks)
    assert summary["methods_used"] == method
    assert error(x, lapack(a, b)) < max(1e-10, 1e-14 * condition)
    assert summary["residual_norm"] == pytest.approx(np.linalg.norm(a @ x - b), rel=1e-9, abs=1e-12)


def test_a_sample_that_misses_the_noisy_rows_is_found_out(easgd):
    random = np.random.default_rng(2)
    a = random.standard_normal((40000, 10))
    b = a @ np.ones(10)
    b[12345] += 1
    x, summary = solve(easgd, a, b)
    assert summary["methods_used"] == "block kaczmarz, cholesky"
    assert error(x, lapack(a, b)) < 1e-12


@pytest.fixture(scope="module")
def tall_sparse():
    """A, x, and a residual that is orthogonal to A's columns, since each row comes twice."""
    random = np.random.default_rng(3)
    half, noise = scattered(random, 25000, 2000, 6), random.standard_normal(25000)
    return sparse.vstack([half, half]).tocsr(), random.standard_normal(2000), np.r_[noise, -noise]


@pytest.mark.parametrize("ranks", [0, 2])
@pytest.mark.parametrize("noise, methods", [(0, "kaczmarz"), (0.1, "kaczmarz, lsqr")])
def test_a_tall_sparse_system(easgd, tall_sparse, ranks, noise, methods):
    a, solution, residual = tall_sparse
    x, summary = solve(easgd, a, a @ solution + noise * residual, ranks=ranks)
    assert summary["methods_used"] == methods
    assert summary["estimated_error"] <= 1e-10
    assert_honest(x, summary, solution)


@pytest.mark.parametrize("gap", [1e-3, 1e-7, 1e-10])
def test_iteration_finds_a_singular_value_that_the_residual_hides(easgd, tall_sparse, gap):
    a, solution, _ = tall_sparse
    a = sparse.hstack([a, a[:, 0] + gap * a[:, 1].power(2)]).tocsr()
    solution = np.r_[solution, 30]
    x, summary = solve(easgd, a, a @ solution)
    assert summary["condition_estimate"] > 0.1 / gap
    assert summary["estimated_error"] < 1e-13 / gap + 1e-10
    assert_honest(x, summary, solution)


def test_iteration_gives_the_shortest_solution_whatever_the_start(easgd, tall_sparse):
    a, solution, residual = tall_sparse
    shortest = np.r_[solution[0] / 10, solution[1:], 3 * solution[0] / 10, 0]
    np.save("start.npy", np.full(2002, 5.0))
    repeated = sparse.hstack([a, 3 * a[:, 0], sparse.csr_matrix((a.shape[0], 1))])
    x, summary = solve(easgd, repeated, a @ solution + residual, "--start", "start.npy", ranks=2)
    assert summary["methods_used"].endswith("lsqr")
    assert error(x, shortest) < 1e-10


@pytest.mark.parametrize("ranks", [0, 2])
def test_one_hot_columns_of_uneven_counts_take_hundreds_of_passes(easgd, ranks):
    """The solution is the shortest, since it is A^T times something."""
    random, rows, levels = np.random.default_rng(11), 20000, 4000
    codes = (random.zipf(1.4, (rows, 3)) - 1) % levels + levels * np.arange(3)
    half = sparse.csr_matrix((np.ones(3 * rows), codes.ravel(), np.arange(0, 3 * rows + 1, 3)))
    solution, noise = random.standard_normal(rows) @ half, random.standard_normal(rows)
    b = np.r_[half @ solution + noise, half @ solution - noise]
    x, summary = solve(easgd, sparse.vstack([half, half]), b, ranks=ranks)
    assert summary["methods_used"] == "lsqr" and summary["steps"] < 1000
    assert summary["estimated_error"] < 1e-10
    assert_honest(x, summary, solution)


def test_a_sparse_system_with_columns_of_every_size(easgd, tall_sparse):
    a, solution, residual = tall_sparse
    sizes = np.geomspace(1e-6, 1e6, 2000)
    x, _ = solve(easgd, a @ sparse.diags(sizes), a @ solution + residual)
    assert error(x * sizes, solution) < 1e-9


@pytest.mark.parametrize("stencil, shuffled, ranks", [([1, -1], False, 0), ([1, -1], True, 3),
                                                      ([-1, 2, -1], True, 0), ([-1, 2, -1], False, 2)])
def test_an_ill_conditioned_band(easgd, stencil, shuffled, ranks):
    n = 8000
    a = sparse.diags(np.array(stencil, float), np.arange(len(stencil)) - 1, (n, n)).tocsr()
    random = np.random.default_rng(4)
    a = a[random.permutation(n)][:, random.permutation(n)] if shuffled else a
    solution = random.integers(-9, 9, n).astype(float)
    x, summary = solve(easgd, a, a @ solution, ranks=ranks)
    assert "banded cholesky" in summary["methods_used"]
    assert summary["estimated_error"] < 1e-7
    assert_honest(x, summary, solution)


@pytest.mark.parametrize("ranks", [0, 2])
def test_heights_from_noisy_differences_have_mean_zero_in_each_chain(easgd, ranks):
    random = np.random.default_rng(10)
    lengths = 6000, 3000, 2
    a = sparse.block_diag([sparse.diags([1.0, -1.0], [0, 1], (n - 1, n)) for n in lengths]).tocsr()
    chains = [random.standard_normal(n) for n in lengths]
    solution, noise = np.concatenate([x - x.mean() for x in chains]), random.standard_normal(a.shape[0])
    x, summary = solve(easgd, sparse.vstack([a, a]), np.r_[a @ solution + noise, a @ solution - noise],
                       ranks=ranks)
    assert summary["rank"] == sum(lengths) - 3
    assert error(x, solution) < 1e-10
    assert_honest(x, summary, solution)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows, columns, rank, ranks", [(50, 20, 7, 0), (20, 50, 7, 3), (4000, 90, 60, 2),
                                                        (90, 4000, 60, 0), (90, 4000, 90, 2)])
def test_minimum_norm(easgd, layout, rows, columns, rank, ranks):
    random = np.random.default_rng(5)
    a = random.standard_normal((rows, rank)) @ random.standard_normal((rank, columns))
    a *= np.geomspace(1, 30, columns)
    b = random.standard_normal(rows)
    x, summary = solve(easgd, layout(a), b, ranks=ranks)
    assert summary["rank"] == rank
    assert error(x, lapack(a, b)) < 1e-10


@pytest.mark.parametrize("rows", [50, 20000])
def test_columns_that_differ_in_scale_by_1e12(easgd, rows):
    random = np.random.default_rng(6)
    a, b = random.standard_normal((rows, 30)), random.standard_normal(rows)
    sizes = np.geomspace(1e-6, 1e6, 30)
    x, summary = solve(easgd, a * sizes, b)
    np.testing.assert_allclose(x * sizes, lapack(a, b), rtol=1e-9)
    assert summary["estimated_error"] < 1e-10


def test_a_tiny_column_does_not_disturb_a_dependency_among_the_others(easgd):
    random = np.random.default_rng(7)
    groups, tiny, b = np.eye(3)[np.arange(60) % 3], random.standard_normal(60), random.standard_normal(60)
    a = np.column_stack([groups, np.ones(60), tiny])
    x, _ = solve(easgd, a * [1, 1, 1, 1, 1e-9], b)
    np.testing.assert_allclose(x * [1, 1, 1, 1, 1e-9], lapack(a, b), rtol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows, columns, ranks", [(40, 10, 0), (10, 30, 0), (10, 30, 2), (9000, 40, 2)])
def test_ridge_is_a_mean_and_spares_the_intercept(easgd, layout, rows, columns, ranks):
    random = np.random.default_rng(8)
    a, b = random.standard_normal((rows, columns)), 5 + random.standard_normal(rows)
    x, summary = solve(easgd, layout(a), b, "--l2", 0.1, "--intercept", ranks=ranks)
    ones = np.column_stack([a, np.ones(rows)])
    curvature = ones.T @ ones / rows + np.diag([0.1] * columns + [0])
    assert error(x, np.linalg.solve(curvature, ones.T @ b / rows)) < 1e-11
    assert summary["intercept"] == x[-1]
    assert summary["residual_norm"] == pytest.approx(np.linalg.norm(ones @ x - b))


EDGES = {
    "b = 0": ([[1, 2], [3, 4], [5, 7]], [0, 0, 0], [0, 0]),
    "A = 0": ([[0, 0], [0, 0]], [1, 2], [0, 0]),
    "zero rows and columns": ([[0, 0, 0], [2, 0, 0], [0, 0, 4], [0, 0, 0]], [0, 2, 8, 0], [1, 0, 2]),
    "one row": ([[1, 2, 2]], [9], [1, 2, 2]),
    "huge": ([[1e200, 0], [1e200, 1e200]], [1e200, 3e200], [1, 2]),
    "tiny": ([[1e-200, 0], [1e-200, 1e-200]], [1e-200, 3e-200], [1, 2]),
}


@pytest.mark.parametrize("edge", EDGES)
def test_edges_by_every_method(easgd, edge):
    a, b, solution = EDGES[edge]
    for layout in LAYOUTS:
        for method in "auto", "lsqr", "kaczmarz", "averaged", "elastic":
            x, _ = solve(easgd, layout(np.array(a, float)), b, "--method", method)
            np.testing.assert_allclose(x, solution, atol=1e-9)


@pytest.mark.parametrize("method", ["auto", "kaczmarz", "elastic"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_more_ranks_than_rows(easgd, method, layout):
    x, _ = solve(easgd, layout(np.array([[1.0, 0, 1], [0, 2, 0]])), [2, 6], "--method", method, ranks=4)
    np.testing.assert_allclose(x, [1, 3, 1], atol=1e-9)


def test_b_orthogonal_to_the_columns_gives_zero(easgd):
    x, _ = solve(easgd, [[1], [1], [1]], [0.1, 0.2, -0.3])
    assert abs(x[0]) < 1e-16


def test_a_stated_tolerance_beyond_float64_is_not_claimed(easgd):
    a = conditioned(np.random.default_rng(9), 30, 10, 1e10)
    x, summary = attempt(easgd, write_system(a, a @ np.ones(10)), "--tol", 1e-10)
    assert not summary["converged"] and "float64" in summary["reason"]
    assert_honest(x, summary, np.ones(10))


def test_a_loose_tolerance_saves_steps(easgd, tall_sparse):
    a, solution, residual = tall_sparse
    b = a @ solution + residual
    x, loose = solve(easgd, a, b, "--tol", 1e-4)
    assert error(x, solution) < 1e-4
    assert loose["steps"] < solve(easgd, a, b)[1]["steps"]
