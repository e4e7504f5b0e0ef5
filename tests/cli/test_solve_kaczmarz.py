"""The methods of solve that go row by row."""

import numpy as np
import pytest
from scipy import sparse
from systems import attempt, error, scattered, solve, stored, write_system

TWO_LINES = [[1, 2], [2, 3]], [3, 5]

# The solution is 0.8. Each step lands on 0 or 1, by norm with chances 0.2 and 0.8.
TWO_POINTS = [[1], [2]], [0, 2]


def noisy_system():
    random = np.random.default_rng(1)
    a = random.standard_normal((100, 2))
    b = a @ [1, -2] + 0.5 * random.standard_normal(100)
    return write_system(a, b), np.linalg.lstsq(a, b, rcond=None)[0]


def path_of(easgd, system, steps, *options, ranks=0):
    attempt(easgd, system, "--steps", steps, "--trace-parameters", *options, ranks=ranks)
    return stored("center/parameters")[:steps + 1]


@pytest.mark.parametrize("options, ranks", [((), 0), ((), 2), (("--sampling", "uniform"), 0),
                                            (("--sampling", "cyclic"), 3), (("--relaxation", 1.5), 0)])
def test_two_lines_meet(easgd, options, ranks):
    x, summary = solve(easgd, *TWO_LINES, "--method", "kaczmarz", *options, ranks=ranks)
    assert error(x, np.ones(2)) <= summary["estimated_error"] <= 1e-10
    assert summary["methods_used"] == "kaczmarz"


def test_on_a_noisy_system_kaczmarz_hovers_the_average_closes_in_and_the_default_lands(easgd):
    system, solution = noisy_system()
    message = easgd.refusal("solve", system, "--method", "kaczmarz", "--trace-parameters", status=3)
    hovering = np.median([error(point, solution) for point in stored("center/parameters")[100:]])
    assert "not converged" in message and 0.03 < hovering < 0.5
    assert error(stored(), solution) < hovering
    x, summary = attempt(easgd, system, "--method", "averaged")
    assert error(x, solution) < hovering / 50
    assert summary["estimated_error"] == pytest.approx(error(x, solution))
    x, summary = attempt(easgd, system)
    assert summary["converged"] and error(x, solution) < 1e-14


def test_the_average_meets_a_loose_tolerance(easgd):
    system, solution = noisy_system()
    easgd.run("solve", system, "--method", "averaged", "--tol", 1e-3, "--block", 4)
    assert error(stored(), solution) < 1e-3


@pytest.mark.parametrize("ranks", [0, 2])
def test_iterates_have_a_mean_squared_error_of_0_16(easgd, ranks):
    path = path_of(easgd, write_system(*TWO_POINTS), 2000, "--method", "kaczmarz", ranks=ranks)[1:]
    assert set(path.ravel()) == {0, 1}
    assert np.mean((path - 0.8) ** 2) == pytest.approx(0.16, abs=0.025)


def test_an_average_of_n_iterates_has_an_nth_of_that(easgd):
    # After 1024 steps the tail is the last 512.
    system = write_system(*TWO_POINTS)
    averages = [attempt(easgd, system, "--method", "averaged", "--steps", 1024, "--seed", seed)[0][0]
                for seed in range(80)]
    assert np.mean((np.array(averages) - 0.8) ** 2) == pytest.approx(0.16 / 512, rel=0.45)


def test_the_average_is_of_the_tail_of_the_same_iterates(easgd):
    system, _ = noisy_system()
    path = path_of(easgd, system, 300, "--method", "kaczmarz")
    x, _ = attempt(easgd, system, "--method", "averaged", "--steps", 300)
    np.testing.assert_allclose(x, path[129:].mean(axis=0), rtol=1e-12)


def test_uniform_sampling_averages_to_the_answer_of_another_problem(easgd):
    x, summary = attempt(easgd, write_system(*TWO_POINTS), "--method", "averaged", "--sampling", "uniform")
    assert x[0] == pytest.approx(0.5, abs=0.005) and not summary["converged"]


def test_the_rate_bound(easgd):
    """The mean squared error shrinks by 1 - 1/K a step; by exactly that if the columns are orthonormal."""
    random = np.random.default_rng(2)
    basis = np.linalg.qr(random.standard_normal((200, 20)) * np.geomspace(1, 10, 200)[:, None])[0]
    solution = np.ones(20)
    for a, least in (basis, 0.75), (basis * np.geomspace(1, 3, 20), 0):
        system, k = write_system(a, a @ solution), np.sum(a**2) / np.linalg.svd(a, compute_uv=False)[-1] ** 2
        paths = np.array([path_of(easgd, system, 40, "--method", "kaczmarz", "--seed", seed)
                          for seed in range(30)])
        ratios = np.mean((paths - solution) ** 2, axis=(0, 2)) / (1 - 1 / k) ** np.arange(41)
        assert least < ratios.min() and ratios.max() < 1.25


@pytest.mark.parametrize("ranks, layout", [(0, np.asarray), (3, np.asarray), (3, sparse.csr_matrix)])
def test_cyclic_relaxed_steps_follow_the_formula(easgd, ranks, layout):
    random = np.random.default_rng(3)
    a, b = random.standard_normal((7, 3)), random.standard_normal(7)
    path = path_of(easgd, write_system(layout(a), b), 20, "--method", "kaczmarz", "--sampling", "cyclic",
                   "--relaxation", 0.5, ranks=ranks)
    for step in range(20):
        row, x = a[step % 7], path[step]
        np.testing.assert_allclose(path[step + 1], x + 0.5 * (b[step % 7] - row @ x) * row / (row @ row))


def test_a_block_step_projects_onto_all_of_its_rows(easgd):
    random = np.random.default_rng(4)
    a = random.standard_normal((12, 8))
    a[2] = 2 * a[0]
    b = a @ np.ones(8)
    path = path_of(easgd, write_system(a, b), 1, "--method", "kaczmarz", "--sampling", "cyclic", "--block", 4)
    np.testing.assert_allclose(path[1], np.linalg.pinv(a[:4], 1e-10) @ b[:4])


@pytest.mark.parametrize("options", [(), ("--transport", "rma", "--tau", 50, "--alpha", 0.3), ("--block", 4)])
def test_elastic_workers_solve_what_none_could_alone(easgd, options):
    random = np.random.default_rng(5)
    a = sparse.block_diag([scattered(random, 400, 10, 4) for _ in range(3)]).tocsr()
    solution = random.standard_normal(30)
    x, summary = solve(easgd, a, a @ solution, "--method", "elastic", *options, ranks=3)
    assert error(x, solution) < 1e-10
    assert summary["workers"] == 2
    workers, steps = stored("workers/worker"), stored("workers/steps")
    assert steps[workers == 0][-1] + steps[workers == 1][-1] == summary["steps"]


def test_elastic_workers_run_free_on_a_large_system(easgd):
    a = np.random.default_rng(6).standard_normal((8000, 30))
    x, _ = solve(easgd, a, a @ np.ones(30), "--method", "elastic", ranks=3)
    assert error(x, np.ones(30)) < 1e-10


def test_the_elastic_center_hovers_closer_than_one_walker(easgd):
    system, solution = noisy_system()

    def hovering(*options, ranks):
        path = path_of(easgd, system, 20000, *options, ranks=ranks)
        return np.mean([error(point, solution) for point in path[len(path) // 2:]])

    center = hovering("--method", "elastic", "--alpha", 0.05, "--tau", 4, ranks=3)
    assert center < hovering("--method", "kaczmarz", ranks=0) / 2


def test_the_elastic_center_and_workers_keep_one_clock(easgd):
    """A worker's report falls between the center's rows for the start and the end of its round."""
    random = np.random.default_rng(7)
    a = random.standard_normal((100000, 20))
    attempt(easgd, write_system(a, random.standard_normal(100000)), "--method", "elastic", "--steps", 20000,
            "--deterministic")
    reached = dict(zip(stored("center/steps"), stored("center/seconds")))
    ends = sorted(reached)
    for steps, seconds in zip(stored("workers/steps"), stored("workers/seconds")):
        after = np.searchsorted(ends, steps)
        assert reached[ends[after - 1]] <= seconds <= reached[ends[after]]


def test_steps_are_a_success_and_a_costly_reference_is_not_sought(easgd):
    random = np.random.default_rng(8)
    a, b = scattered(random, 30000, 20000, 8), random.standard_normal(30000)
    x, summary = solve(easgd, a, b, "--method", "kaczmarz", "--steps", 50000)
    assert (summary["status"], summary["converged"], summary["steps"]) == ("finished", False, 50000)
    assert summary["estimated_error"] is None and len(stored("center/steps")) == 2
    assert summary["residual_norm"] == pytest.approx(np.linalg.norm(a @ x - b))
    assert "steps ran out" in easgd.refusal("solve", "system.h5", "--method", "kaczmarz", "--steps", 9,
                                            "--tol", 1e-3, "--force", status=3)
