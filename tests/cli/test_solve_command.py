"""The inputs, outputs, refusals and interruptions of solve."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from systems import attempt, error, scattered, solve, stored, write_system


@pytest.fixture
def table(easgd):
    Path("houses.csv").write_text("rooms,price,age\n1,12,0\n2,15,-1\n3,15,1\n4,16,2\n")
    return "houses.csv"


def test_a_table_with_its_label_and_an_intercept(easgd, table):
    printed = easgd.run("solve", table, "--target", "price", "--intercept").stdout
    np.testing.assert_allclose(stored(), [2, -1, 10])
    assert printed.split()[-6:] == ["rooms", "2", "age", "-1", "intercept", "10"]


def test_the_run_file(easgd):
    random = np.random.default_rng(1)
    a, b = random.standard_normal((30, 2)), random.standard_normal(30)
    _, summary = attempt(easgd, write_system(a, b), "--method", "kaczmarz", "--steps", 50,
                         "--trace-parameters", "--l2", 0.5, ranks=2)
    with h5py.File("run.h5") as run:
        assert (run.attrs["command"], run.attrs["status"]) == ("solve", "finished")
        assert run["settings"].attrs["method"] == "kaczmarz"
        assert run["summary"].attrs["estimated_error"] == summary["estimated_error"]
        assert list(run["center/steps"]) == list(range(51))
        residuals = np.linalg.norm(run["center/parameters"][:] @ a.T - b, axis=1)
        np.testing.assert_allclose(run["center/residual_norm"], residuals)
        np.testing.assert_allclose(run["center/train_loss"], residuals**2 / 60)
        np.testing.assert_allclose(run["quadratic/gram"], a.T @ a / 30 + 0.5 * np.eye(2))
        np.testing.assert_allclose(run["quadratic/moment"], a.T @ b / 30)
    shown = easgd.run("show", "run.h5").stdout
    assert "rows 30, columns 2, rank 2" in shown and shown.count("kaczmarz") == 1


def test_exports_keep_every_digit_and_serve_as_a_start(easgd):
    a = np.random.default_rng(2).standard_normal((9, 4))
    x, _ = solve(easgd, a, a @ [np.pi, 1 / 3, -1e-7, 2], "--export", "x.csv", "--export", "x.mtx")
    assert list(np.loadtxt("x.csv", skiprows=1)) == list(scipy.io.mmread("x.mtx").ravel()) == list(x)
    for start in "x.csv", "x.mtx", "run.h5":
        easgd.run("solve", "system.h5", "--method", "kaczmarz", "--steps", 1, "--start", start, "--force")
    easgd.run("solve", "system.h5", "--out", "only.csv")
    assert Path("only.csv").read_text() == Path("x.csv").read_text()


@pytest.mark.parametrize("option, path", [("--out", "mine.h5"), ("--export", "mine.csv")])
def test_nothing_is_overwritten_unasked(easgd, table, option, path):
    Path(path).write_text("precious")
    assert "--force" in easgd.refusal("solve", table, option, path)
    assert Path(path).read_text() == "precious"
    assert sorted(os.listdir()) == [table, path]


@pytest.mark.parametrize("options, words", [
    (("--rhs", "short.npy"), "short.npy"), (("--rhs", "absent.mtx"), "absent.mtx"),
    (("--start", "short.npy"), "has 3 entries, but x has 2"), (("--export", "x.txt"), ".csv or .mtx"),
    (("--block", 4), "--method kaczmarz"), (("--method", "kaczmarz", "--tau", 4), "--method elastic"),
    (("--bounds", "2:1"), "crossed"), (("--bounds", ":-1", "--nonnegative"), "crossed"),
    (("--bounds", "0,1"), "LOW:HIGH"), (("--bounds", "nan:"), "LOW:HIGH"),
    (("--standard-errors", "--l2", "auto"), "none with a ridge"), (("--weights", "age"), "negative"),
    (("--weights", "zeros.npy"), "all zero"), (("--weights", "short.npy"), "short.npy"),
    (("--rhs", "sides.npy"), "sides.npy has 3 values"), (("--stop-residual", 0), "above 0"),
    (("--start", "sides.npy"), "is 3 x 2, but x is 2 x 1"),
    (("--target", "age", "--target", "price", "--trace-parameters"), "one right-hand side"),
    (("--method", "elastic", "--alpha", 1), "below 1"), (("--relaxation", 2), "relaxation")])
def test_refusals(easgd, table, options, words):
    np.save("short.npy", np.ones(3))
    np.save("zeros.npy", np.zeros(4))
    np.save("sides.npy", np.ones((3, 2)))
    assert words in easgd.refusal("solve", table, *options)
    assert not Path("run.h5").exists()


def test_b_without_its_flag_is_pointed_out(easgd):
    np.savetxt("a.csv", np.eye(3), delimiter=",")
    np.savetxt("b.csv", np.ones(3))
    assert "if b.csv is b, put --rhs before it" in easgd.refusal("solve", "a.csv", "b.csv", ranks=2)


def test_an_x_that_cannot_be_written_is_not_announced(easgd, table):
    done = easgd.run("solve", table, status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert done.stdout == "" and "cannot write" in done.stderr


def test_names_line_up_and_cannot_steer_the_terminal(easgd):
    Path("t.csv").write_text("größe,a\u009b2J,y\n1,0,1\n0,1,2\n", encoding="utf-8")
    lines = easgd.run("solve", "t.csv").stdout.splitlines()[-2:]
    assert [line.split() for line in lines] == [["größe", "1"], ["a??2J", "2"]]
    assert len(lines[0]) == len(lines[1])


@pytest.mark.parametrize("ranks", [0, 3])
def test_nan_in_the_last_row_of_a_or_b_is_refused(easgd, ranks):
    for a, b in ([[1], [2], [np.nan]], [1, 2, 3]), ([[1], [2], [3]], [1, 2, np.nan]):
        assert "nan" in easgd.refusal("solve", write_system(a, b), ranks=ranks).lower()


def test_a_solution_beyond_float64_is_refused(easgd):
    assert "range of float64" in easgd.refusal("solve", write_system([[1e-200]], [1e200]))


def test_a_solve_out_of_steps_keeps_its_x_and_can_go_on(easgd):
    random = np.random.default_rng(3)
    a, solution = scattered(random, 20000, 3000, 5), random.standard_normal(3000)
    system = write_system(a, a @ solution)
    x, cut = attempt(easgd, system, "--steps", 12)
    assert cut["reason"] == "the steps ran out" and 1e-8 < error(x, solution) < 0.1
    x, rest = attempt(easgd, system, "--start", "run.h5")
    assert rest["converged"] and error(x, solution) < 1e-10
    assert stored("center/residual_norm")[0] == pytest.approx(cut["residual_norm"])


def test_a_start_is_not_lost_to_a_solve_that_stops_behind_it(easgd):
    random = np.random.default_rng(4)
    x, _ = solve(easgd, scattered(random, 2000, 20000, 10), random.standard_normal(2000))
    kept, summary = attempt(easgd, "system.h5", "--start", "run.h5", "--steps", 2)
    assert not summary["converged"] and list(kept) == list(x)


def endless():
    return "solve", write_system([[1], [2]], [0, 2]), "--method", "kaczmarz", "--steps", 10**15


def test_max_time_keeps_the_best_x(easgd):
    x, summary = attempt(easgd, *endless()[1:], "--max-time", 0.3, ranks=2)
    assert summary["status"] == "stopped" and not summary["converged"]
    assert summary["estimated_error"] == pytest.approx(abs(x[0] / 0.8 - 1))


def test_a_long_solve_publishes_as_it_goes_and_a_signal_stops_it(easgd):
    command = easgd.command(*endless())
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not Path("run.h5").exists() or stored("center/steps")[-1] < 1000:
                assert process.poll() is None
                time.sleep(0.02)
            with h5py.File("run.h5") as run:
                assert run.attrs["status"] == "running"
            assert "run.h5" in easgd.refusal(*endless(), "--force")
            process.send_signal(signal.SIGUSR1)
            assert "--start" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 75
    with h5py.File("run.h5") as run:
        assert run.attrs["status"] == "stopped"
        assert run["solution"][0] == 1  # of the iterates 0 and 1, the one with the smaller residual
