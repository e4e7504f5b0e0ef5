"""The network that --model mlp gives a table: its embedding, its ensemble, and what they are for."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from networks import forward, predicted, stop_midway, stored_model
from problems import settings

FIXTURES = Path(__file__).parent.parent / "fixtures"
NOISE = 0.2


def write_table(path, **columns):
    rows = [columns, *zip(*columns.values())]
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))


def shops(path="rows.csv", rows=400, levels=6, seed=0, idle=0):
    """A wave, a skewed column and a shop's effect, with `idle` columns of noise. Returns the coded rows."""
    random = np.random.default_rng(seed)
    a, b, shop = random.uniform(-2, 2, rows), random.normal(size=rows), random.integers(levels, size=rows)
    effects = np.random.default_rng(1).normal(size=levels)
    y = np.sin(2 * a) + 0.5 * b + effects[shop] + NOISE * random.normal(size=rows)
    others = {f"x{j}": random.normal(size=rows) for j in range(idle)}
    write_table(path, a=a, shop=[f"shop {k:05}" for k in shop], b=np.exp(b), **others, y=y)
    return np.column_stack([a, shop, np.exp(b), *others.values()])


@pytest.mark.parametrize("options", [
    "", "--hidden 9", "--layers embed2,dense20,norm --ensemble 2 --dropout 0.1",
    "--layers dense20,dense20 --ensemble 3 --optimizer soap --epochs 20"])
def test_the_run_file_holds_the_whole_model(easgd, options):
    x = shops()
    result = easgd.json("train", "rows.csv", "--model", "mlp", *options.split())
    values, figures = predicted(easgd, "rows.csv")
    assert values == pytest.approx(forward(x)[:, 0], abs=1e-4)
    assert figures["loss"] == pytest.approx(result["train_loss"], rel=1e-4)
    assert result["train_loss"] < result["baseline_loss"] / 4
    with h5py.File("run.h5") as run:
        assert run.attrs["format_version"] == 3


@pytest.mark.parametrize("ranks", [0, 3, 9])
def test_columns_of_noise_do_little_harm(easgd, ranks):
    shops(rows=1000, idle=30)
    shops("new.csv", rows=1000, idle=30, seed=5)
    result = easgd.json("train", "rows.csv", "--model", "mlp", "--validate", "new.csv", ranks=ranks)
    assert result["validation_rmse"] < 1.6 * NOISE
    assert (settings()["ensemble"], settings()["stop_holdout"]) == (8, 0)


def test_an_outlier_sets_no_scale_and_throws_no_prediction(easgd):
    a = np.random.default_rng(0).normal(size=300)
    write_table("rows.csv", a=[*a, 1e12], y=[*np.tanh(a), 1])
    write_table("new.csv", a=[-1, 0, 1, 1e30, -1e300])
    easgd.run("train", "rows.csv", "--model", "mlp")
    values = predicted(easgd, "new.csv")[0]
    assert values[:3] == pytest.approx(np.tanh([-1, 0, 1]), abs=0.05)
    assert values[3:] == pytest.approx([1, -1], abs=0.5)


def test_a_trend_goes_on_past_the_last_date(easgd):
    days, a = np.arange(400), np.random.default_rng(0).normal(size=400)
    write_table("rows.csv", day=np.datetime64("2020-01-01") + days, a=a, y=days / 10 + a)
    write_table("new.csv", day=[np.datetime64("2020-01-01") + 440], a=[0])
    easgd.run("train", "rows.csv", "--model", "mlp")
    assert predicted(easgd, "new.csv")[0] == pytest.approx([44], abs=1.5)


def test_many_levels_are_learned_and_an_unseen_one_is_average(easgd):
    shops(rows=30000, levels=1000)
    shops("new.csv", rows=2000, levels=1000, seed=5)
    result = easgd.json("train", "rows.csv", "--model", "mlp", "--validate", "new.csv")
    assert result["validation_rmse"] < 1.3 * NOISE
    assert stored_model()[1]["embed1.vectors"].shape == (1001, 8)
    write_table("unseen.csv", a=[0], shop=["another"], b=[1])
    assert predicted(easgd, "unseen.csv")[0] == pytest.approx([0], abs=0.4)


def test_a_truth_table_is_learned(easgd):
    write_table("xor.csv", a=[0, 0, 1, 1], b=[0, 1, 0, 1], y=[0, 1, 1, 0])
    assert easgd.json("train", "xor.csv", "--model", "mlp")["train_loss"] < 0.05


@pytest.mark.parametrize("rows, options", [(500, []), (5000, ["--memory", 1])], ids=["in memory", "streamed"])
def test_folds_stop_an_ensemble_that_learns_noise(easgd, rows, options):
    random = np.random.default_rng(0)
    for name in "rows.csv", "new.csv":
        columns = {f"x{j}": random.normal(size=rows).round(2) for j in range(30)}
        write_table(name, **columns, y=random.integers(2, size=rows))
    done = easgd.run("train", "rows.csv", "--model", "mlp", "--validate", "new.csv", "--json",
                     "--gate-l1", 0, *options)
    result = json.loads(done.stdout)
    assert ("streamed" in done.stderr) == bool(options)
    assert result["validation_loss"] < 1.02 * np.log(2)


@pytest.mark.parametrize("ranks", [0, 3])
def test_an_ensemble_resumes_bit_for_bit(easgd, ranks):
    shops()
    job = ["train", "rows.csv", "--model", "mlp", "--deterministic"]
    easgd.run(*job, "--out", "whole.h5", ranks=ranks)
    stop_midway(easgd, job, ranks)
    easgd.run(*job, "--resume", ranks=ranks)
    with h5py.File("run.h5") as resumed, h5py.File("whole.h5") as whole:
        assert np.array_equal(resumed["model/parameters"][:], whole["model/parameters"][:])


@pytest.mark.parametrize("options", ["--model mlp", "--hidden 8 --dropout 0.1"])
def test_a_warm_start_keeps_the_function(easgd, options):
    shops()
    shops("more.csv", seed=5)
    easgd.run("train", "rows.csv", *options.split(), "--out", "first.h5")
    easgd.run("train", "more.csv", "--warm-start", "first.h5", "--steps", 1, "--lr", 1e-9, "--patience", 9,
              "--validate", "rows.csv")
    before = predicted(easgd, "rows.csv", "first.h5")[0]
    assert predicted(easgd, "rows.csv")[0] == pytest.approx(before, abs=1e-4)


def test_dropout_follows_each_dense_layer_once(easgd):
    shops()
    layers = "dense8,norm,dense8,dropout0.5,dense8"
    easgd.run("train", "rows.csv", "--layers", layers, "--dropout", 0.1, "--steps", 2)
    stored = stored_model()[0]["model"]["layers"]
    assert stored == "embed0,dense8,norm,dropout0.1,dense8,dropout0.5,dense8,dropout0.1"


@pytest.mark.parametrize("options, cause", [
    ("--ensemble 3", "--ensemble is for networks"), ("--dropout 0.1", "--dropout is for networks"),
    ("--gate-l1 0.1", "starts with the layer embed"), ("--layers dense8,embed", "as the first layer"),
    ("--layers embed65", "embed0 to embed64"), ("--layers embed --dropout 0.1", "there are none"),
    ("--model mlp --ensemble 64", "at most 51 members")])
def test_refusals(easgd, options, cause):
    shops(rows=30)
    assert cause in easgd.refusal("train", "rows.csv", *options.split())


def test_an_ensemble_of_sparse_rows_is_refused(easgd):
    Path("rows.svm").write_text("1 3:1\n0 7:1\n")
    assert "needs dense rows" in easgd.refusal("train", "rows.svm", "--model", "mlp", "--ensemble", 2)


def test_a_stored_ensemble_predicts_what_it_did(easgd):
    shutil.copytree(FIXTURES / "format-3", ".", dirs_exist_ok=True)
    x = shops(rows=40)
    values = predicted(easgd, "rows.csv", "ensemble.h5")[0]
    assert values == pytest.approx(forward(x, "ensemble.h5")[:, 0], abs=1e-4)
    assert values == pytest.approx(np.load("ensemble.npy"), abs=1e-4)
