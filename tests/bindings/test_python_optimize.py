"""easgd.minimize, easgd.lstsq and easgd.read_run."""

import os
import signal
from pathlib import Path

import easgd
import h5py
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse

TARGET = np.array([1.0, -2.0, 3.0])
BOWL = """
    import os, pathlib, sys, easgd, numpy as np
    def bowl(x):
        return ((x - 3) ** 2).sum() / 2, x - 3
"""


def bowl(x):
    return ((x - TARGET) ** 2).sum() / 2, x - TARGET


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_minimize_keeps_the_type_and_the_shape_and_leaves_x0(dtype):
    start = np.zeros((2, 3), dtype)
    result = easgd.minimize(bowl, start)
    assert result.success and result.message and result.x.dtype == dtype and not start.any()
    assert result.x == pytest.approx(np.array([TARGET, TARGET]), abs=1e-4) and result.fun < 1e-6


def test_rosenbrock():
    result = easgd.minimize(lambda x: (scipy.optimize.rosen(x), scipy.optimize.rosen_der(x)), [-1.2, 1])
    assert result.success and result.x == pytest.approx([1, 1], abs=1e-4)


@pytest.mark.parametrize("bounds", [
    [(0, 2), (0, None), (None, 2)], (0, 2), (np.zeros(3), np.full(3, 2)), np.array([[0, 2]] * 3),
    scipy.optimize.Bounds(0, 2)])
def test_bounds_hold_at_every_call(bounds):
    def checked(x):
        assert x[1] >= 0 and x[2] <= 2
        return bowl(x)

    assert easgd.minimize(checked, np.ones(3), bounds, steps=500, lr=0.1).x == pytest.approx([1, 0, 2])


def test_each_row_is_given_once_an_epoch_and_the_run_file_has_it_all():
    seen = []

    def with_rows(x, rows):
        seen.append(rows)
        return bowl(x)

    easgd.minimize(with_rows, np.zeros(3), rows=50, batch=8, epochs=2, lr=0.25, out=Path("run.h5"))
    assert np.bincount(np.concatenate(seen)).tolist() == [2] * 50
    run = easgd.read_run("run.h5")
    assert run.status == "finished" and run.settings["lr"] == 0.25 and run.summary["steps"] == len(seen)
    assert run["settings"] is run.settings and "center" in run and "solution" not in run
    with h5py.File("run.h5") as file:
        assert set(run.center) == set(file["center"]) and set(run.workers) == set(file["workers"])
        assert np.array_equal(run["/center/samples"], file["center/samples"])


def test_a_loss_that_is_no_number_is_no_success():
    result = easgd.minimize(lambda x: (np.nan, x), [1.0], lr=0.1)
    assert not result.success and "diverged" in result.message and result.x == [1]


@pytest.mark.parametrize("fun, x0, options, message", [
    (bowl, [0, 0, 0], {"learning_rat": 1}, "learning.rat"),
    (bowl, [0, 0, 0], {"lr": -1}, "lr must be above 0"),
    (bowl, [0, 0, 0], {"out": "a\0b"}, "null character"),
    (bowl, [0, np.nan, 0], {}, "NaN"),
    (bowl, [], {}, "at least one entry"),
    (bowl, ["a"], {}, "real numbers"),
    (bowl, [0, 0, 0], {"bounds": [(0, 1)]}, "for each entry"),
    (bowl, [0, 0, 0], {"bounds": (1, 0)}, "bound"),
    (lambda x: 1.0, [0], {}, "must return a pair"),
    (lambda x: (1.0, [1, 2]), [0], {}, r"shape \(2,\)")])
def test_minimize_refuses(fun, x0, options, message):
    with pytest.raises(easgd.InputError, match=message):
        easgd.minimize(fun, x0, **options)


def test_the_functions_own_exception_comes_through():
    with pytest.raises(ZeroDivisionError):
        easgd.minimize(lambda x: 1 / 0, [0])


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, scipy.sparse.csc_matrix])
def test_lstsq_agrees_with_numpy(layout):
    random = np.random.default_rng(1)
    a, b = random.standard_normal((200, 7)), random.standard_normal(200)
    exact, squares = np.linalg.lstsq(a, b, rcond=None)[:2]
    result = easgd.lstsq(layout(a), b)
    assert result.x == pytest.approx(exact, abs=1e-9) and result.fun == pytest.approx(squares[0] ** 0.5)
    with_ones = np.column_stack([a, np.ones(200)])
    assert easgd.lstsq(layout(a), b, intercept=True).x == pytest.approx(
        np.linalg.lstsq(with_ones, b, rcond=None)[0], abs=1e-9)


def test_lstsq_takes_several_sides_weights_and_bounds():
    random = np.random.default_rng(1)
    a, b, weights = random.standard_normal((40, 5)), random.standard_normal((40, 2)), random.random(40)
    roots = np.sqrt(weights)[:, None]
    exact = np.column_stack([scipy.optimize.nnls(roots * a, side)[0] for side in (roots * b).T])
    assert easgd.lstsq(a, b, weights=weights, bounds=(0, None)).x == pytest.approx(exact, abs=1e-9)


def test_lstsq_on_several_cores():
    a = np.random.default_rng(1).standard_normal((200, 3))
    assert easgd.lstsq(a, a @ TARGET, workers=2).x == pytest.approx(TARGET)


def test_lstsq_raises_if_it_does_not_converge():
    random = np.random.default_rng(1)
    with pytest.raises(easgd.DivergedError) as raised:
        easgd.lstsq(random.standard_normal((50, 20)), random.standard_normal(50), method="kaczmarz", steps=5,
                    tol=1e-6)
    assert raised.value.result.x.shape == (20,) and not raised.value.result.success


@pytest.mark.parametrize("a, b, message", [
    (np.eye(3), [1, 2], "3 rows"), (np.ones(3), [1, 2, 3], "Reshape"), (np.eye(2) * 1j, [1, 2], "Complex"),
    (np.eye(2), [1, np.nan], "(?i)nan"), (np.diag([1, np.inf]), [1, 2], "(?i)inf")])
def test_lstsq_refuses(a, b, message):
    with pytest.raises(easgd.InputError, match=message):
        easgd.lstsq(a, b)


def test_every_rank_gets_the_answers_of_several_jobs(script):
    script(BOWL + """
    found = easgd.minimize(bowl, np.zeros(2), steps=500, lr=0.1)
    solved = easgd.lstsq(np.tile(np.eye(2), (5, 1)), np.full(10, 3))
    np.save(f"{found.rank}.npy", [*found.x, *solved.x, found.summary["workers"]])
    """, ranks=3).output()
    for rank in range(3):
        assert np.load(f"{rank}.npy") == pytest.approx([3, 3, 3, 3, 2], abs=1e-3)


def test_an_exception_on_one_rank_ends_all(script):
    printed = script(BOWL + """
    last = os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("PMI_RANK")) == "2"
    easgd.minimize(lambda x: {}["my key"] if last else bowl(x), [0], steps=1e12, lr=0.1)
    """, ranks=3).output(status=1)
    assert "KeyError: 'my key'" in printed


@pytest.mark.parametrize("ranks, number, status", [
    (0, signal.SIGINT, -signal.SIGINT), (0, signal.SIGTERM, 75), (3, signal.SIGINT, 130)])
def test_a_signal_to_rank_0_saves_and_ends_all(script, ranks, number, status):
    job = script(BOWL + """
    if os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("PMI_RANK", "0")) == "0":
        pathlib.Path("process").write_text(str(os.getpid()))
    easgd.minimize(bowl, [0], steps=1e12, lr=0.1, out="run.h5")
    """, ranks=ranks)
    job.wait_for("run.h5")
    os.kill(int(Path("process").read_text()), number)
    job.output(status)
    assert easgd.read_run("run.h5").status == "stopped" and Path("run.h5.checkpoint").exists()


def test_the_handlers_of_signals_are_put_back():
    before = signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)
    easgd.minimize(bowl, np.zeros(3), steps=10, lr=0.1)
    assert (signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)) == before
    assert signal.set_wakeup_fd(-1) == -1
