"""Several targets, the weights of rows, the losses of targets and their scales."""

import re

import h5py
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import scipy.special
from networks import forward, predicted, stop_midway, stored_model
from problems import clouds, model, read, save, settings


def planes(rows=300, sizes=(1e-4, 1, 1e6), seed=0):
    """Features, and a noisy linear target of each size."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 5)) * (random.random((rows, 5)) < 0.6)
    y = x @ np.random.default_rng(9).normal(size=(5, len(sizes))) + random.normal(3, 0.1, (rows, len(sizes)))
    return x, y * sizes


def decades(rows=600, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 2))
    return x, 10 ** (3 * x[:, 0] + x[:, 1] + random.normal(0, 0.005, rows))


def save_weighted(path, x, y, weights):
    with h5py.File(save(path, x, y), "a") as file:
        file["w"] = weights
    return [path, "--weights", "w"]


@pytest.mark.parametrize("sparse, l2, ranks", [(False, 0, 0), (False, 0.3, 3), (True, 0, 0), (True, 0.3, 0)])
def test_a_linear_model_fits_each_target_as_if_alone(easgd, sparse, l2, ranks):
    x, y = planes()
    save("a.h5", scipy.sparse.csr_matrix(x) if sparse else x, y)
    easgd.run("train", "a.h5", "--l2", l2, "--scale", "none", ranks=ranks)
    centred = x - x.mean(axis=0)
    exact = np.linalg.solve(centred.T @ centred / len(x) + l2 * np.eye(5), centred.T @ y / len(x))
    coefficients, intercept = model()
    assert coefficients.T / y.std(axis=0) == pytest.approx(exact / y.std(axis=0), abs=1e-3)
    assert intercept == pytest.approx(y.mean(axis=0) - x.mean(axis=0) @ exact, rel=1e-3)


def test_a_network_predicts_several_targets_to_each_format_with_their_errors(easgd):
    x, y = planes(600)
    y[:, 1] = np.sin(2 * x[:, 0])
    np.savetxt("a.csv", np.c_[y, x], delimiter=",", header="u,v,w,a,b,c,d,e", comments="")
    result = easgd.json("train", "a.csv", "--target", "u", "--target", "v", "--target", "w",
                        "--hidden", "32,32", "--epochs", 60)
    values, figures = predicted(easgd, "a.csv")
    assert values / y.std(axis=0) == pytest.approx(forward(x) / y.std(axis=0), abs=1e-4)
    assert figures["loss"] == pytest.approx(result["train_loss"], rel=1e-4)
    assert figures["baseline_loss"] == pytest.approx(result["baseline_loss"], rel=1e-4)
    for outputs in (figures["outputs"], result["outputs"]):
        assert [each["name"] for each in outputs] == ["u", "v", "w"]
        assert [each["rmse"] for each in outputs] == pytest.approx(np.mean((values - y)**2, 0)**0.5, rel=1e-4)
        assert min(each["r2"] for each in outputs) > 0.97
    table = easgd.run("predict", "run.h5", "a.csv", "--out", "p.csv", ranks=2).stdout
    easgd.run("predict", "run.h5", "a.csv", "--out", "p.npy")
    assert open("p.csv").readline() == "prediction_u,prediction_v,prediction_w\n"
    assert np.loadtxt("p.csv", delimiter=",", skiprows=1) == pytest.approx(values, rel=1e-4)
    assert np.array_equal(np.load("p.npy"), values)
    for text in (table, easgd.run("show", "run.h5").stdout):
        assert re.search(r"^ *v +0\.\d+ +0\.\d+ +(0\.9|1)", text, re.MULTILINE), text


def test_a_thousand_targets_and_a_constant_one_are_stored(easgd):
    x, y = planes(60, np.r_[0, np.ones(999)])
    easgd.run("train", save("a.h5", x, y), "--l2", 0)
    outputs = easgd.json("show", "run.h5")["outputs"]
    assert len(outputs) == 1000 and outputs[0]["rmse"] < 1e-9 and outputs[0]["r2"] is None


@pytest.mark.parametrize("loss", ["squared", "huber", "poisson", "classes"])
def test_weights_count_as_repeated_rows(easgd, loss):
    x, y = clouds(200) if loss == "classes" else planes(200, (1, 10))
    y, weights = y if loss == "classes" else np.abs(y), np.arange(200) % 4
    options = ["--l2", 0.01, "--scale", "none", *(["--loss", loss] * (loss != "classes")),
               *(["--huber-delta", 0.5] * (loss == "huber"))]
    save("b.h5", np.repeat(x, weights, axis=0), np.repeat(y, weights, axis=0))
    if loss != "classes":
        y[weights == 0] = -1e9
    weighted = easgd.json("train", *save_weighted("a.h5", x, y, 1000.0 * weights), *options, "--validate",
                          "a.h5")
    easgd.run("train", "b.h5", *options, "--out", "repeated.h5")
    assert model()[0] == pytest.approx(model("repeated.h5")[0], abs=0.01)
    for data in ("a.h5", "b.h5"):
        loss = easgd.json("predict", "run.h5", data)["loss"]
        assert [weighted["train_loss"], weighted["validation_loss"]] == pytest.approx([loss, loss], rel=1e-4)


@pytest.mark.parametrize("rows, options", [(100, ""), (100, "--model mlp"), (3000, "--hidden 8"),
                                           (3000, "--loss huber")])
def test_a_few_rows_may_have_all_the_weight(easgd, rows, options):
    """So some folds, samples and rows to stop on have none. The other rows say the opposite."""
    x = np.random.default_rng(0).normal(size=(rows, 2))
    x[:4, 0] = [-1.5, -0.5, 0.5, 1.5]
    x[:4, 1] = [1, -1, -1, 1]
    weights = 1.0 * (np.arange(rows) < 4)
    result = easgd.json("train", *save_weighted("a.h5", x, x[:, 0] * (2 * weights - 1), weights),
                        *options.split())
    assert result["status"] == "finished" and result["train_r2"] > 0.5


def test_a_holdout_without_weight_is_refused(easgd):
    x, y = planes(100, (1,))
    data = save_weighted("a.h5", x, y[:, 0], 1.0 * (np.arange(100) < 2))
    assert "weight of zero" in easgd.refusal("train", *data, "--holdout", 0.03)


def best_fit(x, mean_loss, l2):
    """The least objective of a linear model, and its coefficients."""
    def objective(w):
        return mean_loss(x @ w[1:] + w[0]) + l2 / 2 * w[1:] @ w[1:]

    found = scipy.optimize.minimize(objective, np.zeros(x.shape[1] + 1), method="BFGS", tol=1e-10)
    return found.fun, found.x[1:]


@pytest.mark.parametrize("l2, ranks", [(0, 0), (0.1, 3)])
def test_huber_reaches_its_optimum(easgd, l2, ranks):
    x, y = planes(400, (5,))
    y = y[:, 0] + 300 * (np.arange(400) % 10 == 0)
    result = easgd.json("train", save("a.h5", x, y), "--loss", "huber", "--huber-delta", 0.7, "--l2", l2,
                        "--scale", "none", ranks=ranks)
    least, coefficients = best_fit(x, lambda score: scipy.special.huber(0.7, score - y).mean(), l2)
    assert result["objective"] == pytest.approx(least, rel=1e-5)
    assert model()[0][0] == pytest.approx(coefficients, abs=0.02)


def test_huber_ignores_rare_wild_targets_and_finds_no_fault(easgd):
    x, y = planes(50000, (1,))
    wild = y[:, 0].copy()
    wild[[7, 20011, 40005]] = 1e7, -1e8, 1e9
    result = easgd.json("train", save("a.h5", x, wild), "--loss", "huber")
    assert result["reason"] == "completed" and result["diagnosis"] == []
    clean = np.linalg.lstsq(np.c_[x, np.ones(len(x))], y, None)[0]
    assert model()[0][0] == pytest.approx(clean[:5, 0], abs=0.01)


@pytest.mark.parametrize("level, l2, options", [(-2, 0, ""), (2, 0.05, ""), (8, 0, ""),
                                                (2, 0.05, "--lr 0.01 --epochs 300")])
def test_poisson_reaches_its_optimum(easgd, level, l2, options):
    """The penalty is in units of the mean count."""
    x, y = planes(500, (0.5,))
    counts = np.random.default_rng(1).poisson(np.exp(y[:, 0] - 1.5 + level))
    result = easgd.json("train", save("a.h5", x, counts), "--loss", "poisson", "--l2", l2, "--scale", "none",
                        *options.split())
    shares = counts / counts.mean()
    least, coefficients = best_fit(x, lambda score: scipy.special.kl_div(shares, np.exp(score)).mean(), l2)
    assert result["objective"] == pytest.approx(least * counts.mean(), rel=1e-3)
    assert model()[0][0] == pytest.approx(coefficients, abs=0.01)
    assert predicted(easgd, "a.h5")[0] == pytest.approx(np.exp(x @ model()[0][0] + model()[1]))


def test_a_log_scale_fits_the_logarithm_and_predicts_in_the_units_given(easgd):
    x, y = decades()
    easgd.run("train", save("a.h5", x, y), "--target-scale", "log")
    assert model()[0][0] == pytest.approx(np.log(10) * np.array([3, 1]), rel=1e-3)
    values, figures = predicted(easgd, "a.h5")
    assert figures["relative_error"] == pytest.approx(np.mean(np.abs(values / y - 1))) and values.min() > 0
    assert figures["relative_error"] < 0.02


@pytest.mark.parametrize("options", ["", "--hidden 16 --epochs 40", "--target-scale linear"])
def test_a_target_over_decades_stays_positive_unless_asked_and_gets_relative_errors(easgd, options):
    result = easgd.json("train", save("a.h5", *decades()), *options.split())
    values, figures = predicted(easgd, "a.h5")
    assert (values.min() > 0) == ("linear" not in options)
    assert result["train_relative_error"] == pytest.approx(figures["relative_error"], rel=1e-4)
    assert "hidden" not in options or figures["relative_error"] < 0.2


@pytest.mark.parametrize("options", ["--hidden 8", "--hidden 8 --target-scale log", "--loss huber", "--l2 0",
                                     "--hidden 8 --loss poisson"])
def test_a_resumed_run_keeps_its_targets(easgd, options):
    x, y = decades()
    y = np.where(y > 1, 9, 2) if "log" in options else y  # whole numbers that could pass for classes
    job = ["train", save("a.h5", x, y), *options.split(), "--deterministic", "--steps", 3000, "--batch", 8,
           "--eval-every", 100]
    easgd.run(*job, "--out", "whole.h5")
    stop_midway(easgd, job)
    easgd.run("train", "a.h5", "--resume")
    assert stored_model()[0] == stored_model("whole.h5")[0]
    assert np.array_equal(read("run.h5", "model/parameters"), read("whole.h5", "model/parameters"))
    assert ("activation" in settings()) == ("hidden" in options)


def test_the_winner_of_a_search_keeps_targets_weights_and_loss(easgd):
    x, y = decades(200)
    data = save_weighted("a.h5", x, np.c_[y, x[:, 0]], np.arange(200) % 3)
    found = easgd.json("search", *data, "--hidden", 8, "--loss", "huber", "--epochs", 5,
                       "--rates", "0.003,0.03", "--out", "search.h5")
    result = easgd.json("train", "search.best.yaml")
    assert result["train_loss"] == pytest.approx(found["best_loss"], rel=1e-4)
    assert [target["logarithmic"] for target in stored_model()[0]["scaling"]["targets"]] == [True, False]
    easgd.run("plot", "run.h5", "--out", "run.svg")


def test_streamed_rows_give_the_same_weighted_targets(easgd):
    x, y = planes(30000)
    data = save_weighted("a.h5", x, y, np.arange(30000) % 3)
    assert "stream" in easgd.run("train", *data, "--memory", 1).stderr.lower()
    easgd.run("train", *data, "--out", "resident.h5")
    assert model()[0] == pytest.approx(model("resident.h5")[0], rel=0.01)


def test_a_warm_start_keeps_what_its_scores_mean(easgd):
    x, y = planes(200, (1, 100))
    save("a.h5", x, np.abs(y) + 1)
    save("b.h5", x[:50], np.abs(y[:50]) + 1)
    for first in (["--target-scale", "log"], ["--loss", "poisson"], ["--hidden", 8, "--loss", "huber"]):
        easgd.run("train", "a.h5", *first, "--epochs", 5, "--out", "first.h5", "--force")
        job = ["train", "b.h5", "--warm-start", "first.h5", "--steps", 1, "--lr", 1e-12, "--force"]
        easgd.run(*job)
        assert forward(x) == pytest.approx(forward(x, "first.h5"), rel=1e-4)
    assert "logarithm" in easgd.refusal(*job, "--loss", "poisson")
    assert "--target-scale" in easgd.refusal(*job, "--target-scale", "log")
    save("b.h5", x, y[:, 0])
    assert re.search(r"\b2\b", easgd.refusal(*job))


@pytest.mark.parametrize("options, words", [("--target-scale log", "y2 has -"),
                                            ("--loss poisson", "y2 has -"),
                                            ("--huber-delta 1", "--loss huber"),
                                            ("--loss poisson --target-scale log", "drop --target-scale")])
def test_targets_that_do_not_suit_the_loss_are_refused(easgd, options, words):
    x, y = planes(50, (1, 1))
    assert words in easgd.refusal("train", save("a.h5", x, np.abs(y) * [1, -1]), *options.split())
