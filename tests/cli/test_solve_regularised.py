"""Ill-posed systems: scans, the warning of noise, the choice of a ridge, and stopping at the noise level."""

import shutil

import h5py
import numpy as np
import pytest
from scipy import optimize, sparse
from systems import error, scan, solve, stored

POINTS = (np.arange(120) + 0.5) / 120
GAP = POINTS[:, None] - POINTS
ILL_POSED = {
    "blur": (np.exp(-GAP**2 / 0.002), (abs(POINTS - 0.3) < 0.1) + np.exp(-(POINTS - 0.7) ** 2 / 0.005)),
    "gravity": ((0.0625 + GAP**2) ** -1.5, np.sin(np.pi * POINTS) + np.sin(2 * np.pi * POINTS) / 2),
    "second derivative": (np.minimum.outer(POINTS, POINTS) - np.outer(POINTS, POINTS), POINTS),
}


def least_error(a, b, truth):
    """Of all ridges."""
    values, vectors = np.linalg.eigh(a.T @ a)
    moment = vectors.T @ (b @ a)
    return min(error(vectors @ (moment / (values + ridge)), truth)
               for ridge in values[-1] * np.geomspace(1e-12, 1, 100))


def test_a_scan_holds_the_lengths_of_its_rays(easgd):
    a, b, image = scan(easgd, "12,20", 8, "--noise", 0)
    views, pixels = b.reshape(8, -1), image.reshape(12, 20)
    np.testing.assert_allclose(b, a @ image, atol=1e-12)
    np.testing.assert_allclose(np.trim_zeros(views[0]), np.trim_zeros(pixels.sum(axis=0)))
    np.testing.assert_allclose(np.trim_zeros(views[4]), np.trim_zeros(pixels.sum(axis=1))[::-1])
    lengths = (a @ np.ones(240)).reshape(8, -1)
    np.testing.assert_allclose(lengths.sum(axis=1), 240, rtol=0.01)
    assert lengths[2].max() == pytest.approx(12 * np.sqrt(2)) and a.has_sorted_indices
    assert (image.min(), image.max()) == (0, 1)
    a, b, image = scan(easgd, 24, 40)
    assert error(b, a @ image) == pytest.approx(0.02, rel=0.1)
    assert "--rows does not apply" in easgd.refusal("generate", "tomography", "--rows", 9, "--out", "a.h5")


@pytest.mark.parametrize("noise, warned", [(0.05, True), (0.001, False)])
def test_amplified_noise_is_measured_and_named(easgd, noise, warned):
    _, _, image = scan(easgd, 20, 20, "--noise", noise)
    printed = easgd.run("solve", "scan.h5").stdout
    share = easgd.json("show", "run.h5")["noise_share"]
    assert share == pytest.approx(error(image, stored()), rel=0.6)
    assert ("amplified noise" in printed and "--l2 auto" in printed) == warned
    assert "numerical error" in printed and "estimated error" not in easgd.run("show", "run.h5").stdout


def test_lsqr_measures_noise_too(easgd):
    random, n = np.random.default_rng(1), 3000
    a = sparse.vstack([sparse.diags([np.ones(n), np.full(n - 1, 0.8)], [0, 1])] * 2)
    x, summary = solve(easgd, a, a @ np.ones(n) + random.standard_normal(2 * n), "--tol", 1e-2)
    assert summary["methods_used"] == "lsqr" and "warning" in summary
    assert summary["noise_share"] == pytest.approx(error(np.ones(n), x), rel=0.2)


@pytest.mark.parametrize("name", ILL_POSED)
def test_the_chosen_ridge_is_nearly_the_best(easgd, name):
    a, truth = ILL_POSED[name]
    b = a @ truth + 0.01 * np.linalg.norm(a @ truth) / 11 * np.random.default_rng(2).standard_normal(120)
    x, summary = solve(easgd, a, b, "--l2", "auto")
    assert error(x, truth) < 1.25 * least_error(a, b, truth)
    assert summary["l2"] == stored("ridge/l2")[stored("ridge/score").argmin()]
    assert error(x, np.linalg.solve(a.T @ a + 120 * summary["l2"] * np.eye(120), b @ a)) < 1e-8


@pytest.mark.parametrize("rows, columns, ranks, tolerance", [(50, 8, 0, 1e-8), (20, 40, 2, 1e-8),
                                                             (60, 1500, 2, 0.25)])
def test_the_curve_is_that_of_the_weighted_fit_with_a_free_intercept(easgd, rows, columns, ranks, tolerance):
    random = np.random.default_rng(3)
    a = (random.standard_normal((rows, columns)) + 1) * 0.8 ** np.arange(columns).clip(max=60)
    b, weights = a[:, :8].sum(axis=1) + 9 + random.standard_normal(rows), np.arange(rows) % 4
    np.save("weights.npy", weights)
    solve(easgd, a, b, "--l2", "auto", "--intercept", "--weights", "weights.npy", ranks=ranks)
    best, roots = stored("ridge/score").argmin(), np.sqrt(weights)
    centred = roots[:, None] * (a - weights @ a / weights.sum())
    kernel, target = centred @ centred.T, roots * (b - weights @ b / weights.sum())
    for row in max(best - 8, 0), best, best + 5:
        hat = np.linalg.solve(kernel + rows * stored("ridge/l2")[row] * np.eye(rows), kernel)
        assert stored("ridge/degrees_of_freedom")[row] == pytest.approx(1 + hat.trace(), rel=tolerance)
        assert stored("ridge/residual_norm")[row] == pytest.approx(np.linalg.norm(target - hat @ target),
                                                                   rel=min(tolerance, 1e-3))


def test_the_ridge_of_a_scan_and_its_plots(easgd):
    a, b, image = scan(easgd, 30, 40)
    plain = easgd.json("solve", "scan.h5", "--l2", "auto", ranks=2)
    least = least_error(a.toarray(), b, image)
    assert error(stored(), image) < 1.25 * least
    assert easgd.run("show", "run.h5", "--csv", "ridge").stdout.startswith("l2,score,")
    bounded = easgd.json("solve", "scan.h5", "--l2", "auto", "--nonnegative", "--force")
    assert bounded["l2"] < plain["l2"] and error(stored(), image) < 0.7 * least
    with h5py.File("run.h5") as run:
        assert run["settings"].attrs["l2"] == bounded["l2"]
    if not shutil.which("gnuplot"):
        return
    assert "Choice of the ridge" in easgd.json("plot", "run.h5")["plots"]
    assert len(easgd.json("plot", "run.h5", "--kind", "image,ridge", "--out", "x.svg")["plots"]) == 2
    lines = easgd.run("plot", "run.h5", "--kind", "image", "--size", "60,30").stdout.splitlines()[1:]
    shades = np.array([[" .:-=+*#%@".index(shade) for shade in line.ljust(60)[::2]] for line in lines])
    assert np.corrcoef(shades.ravel(), image[:shades.size])[0, 1] > 0.95
    assert "--shape H,W" in easgd.refusal("plot", "run.h5", "--kind", "image", "--shape", "30,31")


@pytest.mark.parametrize("options", [(), ("--nonnegative",), ("--method", "kaczmarz", "--relaxation", 0.2)])
def test_stopping_at_the_noise_level_is_a_success(easgd, options):
    a, b, image = scan(easgd, 20, 20, "--noise", 0.05)
    level = 1.1 * np.linalg.norm(a @ image - b)
    summary = easgd.json("solve", "scan.h5", "--stop-residual", level, *options)
    assert (summary["status"], summary["converged"]) == ("finished", False)
    assert np.linalg.norm(a @ stored() - b) == pytest.approx(summary["residual_norm"])
    assert summary["residual_norm"] <= level < stored("center/residual_norm")[:-2].min()
    assert error(stored(), image) < 0.45


def test_a_residual_that_is_out_of_reach_gives_the_solution(easgd):
    a, b = np.array([[1.0, 0], [0, 1], [1, 1]]), np.array([1.0, -1, 3])
    x, summary = solve(easgd, a, b, "--stop-residual", 0.01)
    assert summary["converged"] and error(x, np.array([2, 0])) < 1e-12
    x, summary = solve(easgd, a, -b, "--stop-residual", 0.01, "--nonnegative")
    assert summary["converged"] and np.allclose(x, optimize.nnls(a, -b)[0])
