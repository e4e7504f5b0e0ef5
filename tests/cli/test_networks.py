"""Layers, shapes and augmentation, and the commands that take such a network."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from networks import bars, forward, predicted, stop_midway, stored_model, waves
from problems import clouds, read, save, settings

SMALL = ["--layers", "conv6,pool,norm,dropout0.1,dense12"]
METHODS = ["easgd", "sync-easgd", "downpour", "local", "diloco"]


@pytest.fixture
def images(easgd):
    save("test.h5", *bars(seed=1))
    return save("images.h5", *bars())


@pytest.mark.parametrize("layers, activation, kind", [
    ("conv5,pool,norm,conv7k2x3s2,layernorm,dropout,dense9", "relu", "images"),
    ("norm,conv4k5,avgpool3s2,res,res6,globalavg", "gelu", "images"),
    ("conv3,norm,maxpool2x3,conv4k1,globalmax,norm", "silu", "channels first"),
    ("conv1d5k7s2,pool3,res,dense6,norm", "tanh", "signals"),
    ("dense9,layernorm,res,dropout0.5,res5", "gelu", "images"),
])
def test_the_run_file_alone_gives_the_predictions(easgd, layers, activation, kind):
    x, y = waves(60) if kind == "signals" else bars(60, side=9, channels=3)
    x = np.ascontiguousarray(x.transpose(0, 3, 1, 2)) if kind == "channels first" else x
    save("a.h5", 5 + 3 * x, y + np.arange(60) % 2 * (activation != "relu"))
    easgd.run("train", "a.h5", "--layers", layers, "--activation", activation, "--steps", 30, "--batch", 16)
    probabilities, _ = predicted(easgd, "a.h5")
    assert probabilities.std(axis=0).min() > 1e-3
    assert probabilities == pytest.approx(forward(5 + 3 * x), abs=2e-5)


@pytest.mark.parametrize("kind, shape", [("images", [8, 8, 3]), ("channels first", [8, 8, 3]),
                                         ("flat", [8, 8, 3]), ("signals", [1, 48, 2]),
                                         ("signals first", [1, 48, 2])])
def test_a_cnn_finds_its_shape_learns_and_resumes(easgd, kind, shape):
    for name, seed in (("a.h5", 0), ("b.h5", 1)):
        x, y = waves(seed=seed) if "signals" in kind else bars(channels=3, seed=seed)
        x = np.moveaxis(x, -1, 1) if "first" in kind else x.reshape(len(x), -1) if kind == "flat" else x
        save(name, x, y)
    easgd.run("train", "a.h5", "--model", "cnn", "--epochs", 2, *(["--shape", "8,8,3"] * (kind == "flat")))
    before = stored_model()[0]["model"]
    assert (before["shape"], before["channels_first"]) == (shape, "first" in kind)
    easgd.run("train", "a.h5", "--resume", "--epochs", 6)
    assert stored_model()[0]["model"] == before
    assert easgd.json("predict", "run.h5", "b.h5")["accuracy"] > 0.95


@pytest.mark.parametrize("shape", [(2,), (9,), (17,), (1, 70), (2, 3), (5, 60, 2)])
def test_the_layers_that_a_cnn_chooses_suit_any_shape(easgd, shape):
    x, y = clouds(16, np.prod(shape))
    easgd.run("train", save("a.h5", x, y), "--model", "cnn", "--shape", ",".join(map(str, shape)),
              "--steps", 3)
    assert predicted(easgd, "a.h5")[0] == pytest.approx(forward(x), abs=2e-5)


@pytest.mark.parametrize("options, words", [
    ("--layers conv4,pool,pool,pool,pool", "layer 5, 'pool', cannot take 1 x 1 x 4"),
    ("--layers conv4,pool9", "layer 2, 'pool9', cannot take 8 x 8 x 4"),
    ("--layers dense8,conv4", "layer 2, 'conv4', cannot take 1 x 1 x 8"),
    ("--layers conv4k31", "layer 1, 'conv4k31', cannot take 8 x 8 x 1"),
    ("--layers conv4,relu", "layer 2, 'relu'"),
    ("--layers dropout1", "layer 1, 'dropout1'"),
    ("--layers conv4 --shape 7,9", "63 values, but a row has 64"),
    ("--layers dense4,norm --batch 1", "at least 2"),
    ("--layers dense4 --hidden 4", "one of them"),
    ("--activation tanh", "for networks"),
    ("--model cnn --augment rotate", "'rotate'"),
    ("--model linear --label-smoothing 0.1", "needs classes"),
])
def test_what_cannot_work_is_refused(easgd, images, options, words):
    assert words in easgd.refusal("train", images, *options.split(), ranks=3 * ("pool9" in options))
    assert not list(Path().glob("run.h5*"))


def test_a_convolution_needs_dense_rows_with_a_shape(easgd):
    x, y = clouds(50, 16)
    assert "--shape" in easgd.refusal("train", save("flat.h5", x, y), "--model", "cnn")
    sparse = save("sparse.h5", scipy.sparse.csr_matrix(x * (x > 1.5)), y)
    assert "sparse" in easgd.refusal("train", sparse, "--layers", "conv4", "--shape", "4,4")


def test_a_batch_that_norm_cannot_hold_is_refused_before_it_is_allocated(easgd):
    save("a.h5", *bars(2000, side=32))
    message = easgd.refusal("train", "a.h5", "--layers", "conv200000k1,norm,globalavg", "--batch", 2000,
                            "--epochs", 1, status=1)
    assert "norm takes a whole batch" in message and "lower --batch" in message


def test_augmentation_teaches_what_the_rows_lack(easgd):
    """The class is the sign of a dot. In training the dot is always at one place, on the left."""
    def dots(name, down, across):
        random = np.random.default_rng(down + across)
        x, y = random.normal(0, 0.1, (200, 8, 8)), random.integers(2, size=200)
        x[:, down, across] += 6 * y - 3
        return save(name, x, y)

    for augment, learned in {"none": [0, 0], "flip": [1, 0], "shift": [0, 1]}.items():
        easgd.run("train", dots("a.h5", 3, 2), "--hidden", 16, "--augment", augment, "--epochs", 30,
                  "--force")
        losses = [easgd.json("predict", "run.h5", dots("b.h5", *place))["loss"] for place in ((3, 5), (4, 1))]
        assert [loss < 0.1 for loss in losses] == learned, (augment, losses)


@pytest.mark.parametrize("flip_matters", [False, True])
def test_a_cnn_flips_only_where_that_keeps_the_class(easgd, flip_matters):
    x, y = bars(400)
    if flip_matters:
        x = np.random.default_rng(0).normal(0, 0.3, x.shape) + np.linspace(-1, 1, 8)[:, None] * (
            2 * y[:, None, None, None] - 1)
    easgd.run("train", save("a.h5", x, y), "--model", "cnn", "--epochs", 4)
    assert ("flip" in settings()["augment"]) != flip_matters
    assert easgd.json("predict", "run.h5", "a.h5")["accuracy"] > 0.97


@pytest.mark.parametrize("classes", [2, 4])
def test_smoothed_labels_are_what_a_model_of_clear_classes_predicts(easgd, classes):
    y = np.arange(200) % classes
    easgd.run("train", save("a.h5", np.eye(classes)[y], y), "--label-smoothing", 0.2, "--l2", 0)
    probabilities, figures = predicted(easgd, "a.h5")
    assert probabilities == pytest.approx(0.8 * np.eye(classes)[y] + 0.2 / classes, abs=0.01)
    assert figures["loss"] == pytest.approx(-np.log(0.8 + 0.2 / classes), abs=0.01)


def check_scores_as_reported(easgd, result):
    figures = easgd.json("predict", "run.h5", "test.h5")
    assert figures["loss"] == pytest.approx(result["validation_loss"], rel=1e-4)
    assert figures["accuracy"] == result["validation_accuracy"] > 0.9


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("optimizer", ["muon", "soap"])
def test_every_method_trains_a_cnn(easgd, images, method, optimizer):
    result = easgd.json("train", images, *SMALL, "--validate", "test.h5", "--method", method, "--optimizer",
                        optimizer, "--epochs", 12, "--batch", 16, *(["--clip", 1] * (optimizer == "soap")),
                        ranks=3)
    check_scores_as_reported(easgd, result)


@pytest.mark.parametrize("ranks, options", [(0, ""), (0, "--epochs 20 --patience 2"),
                                            (0, "--epochs 99 --target-accuracy 0.95"), (9, "--epochs 30")])
def test_the_saved_center_scores_what_the_run_reported(easgd, images, ranks, options):
    job = ["train", images, *SMALL, "--validate", "test.h5", *options.split()]
    check_scores_as_reported(easgd, easgd.json(*job, ranks=ranks))


@pytest.mark.parametrize("ranks, optimizer", [(0, "soap"), (3, "muon"), (3, "soap"), (9, "nesterov")])
def test_a_deterministic_run_resumes_bit_for_bit(easgd, images, ranks, optimizer):
    job = ["train", images, *SMALL, "--augment", "flip,shift", "--label-smoothing", 0.1, "--optimizer",
           optimizer, "--deterministic", "--batch", 8, "--steps", 400, "--eval-every", 48]
    easgd.run(*job, "--out", "whole.h5", ranks=ranks)
    stop_midway(easgd, job, ranks)
    easgd.run("train", images, "--resume", ranks=ranks)
    assert np.array_equal(read("run.h5", "model/parameters"), read("whole.h5", "model/parameters"))


def test_streamed_images_train(easgd, images):
    save("many.h5", *bars(9000))
    done = easgd.run("train", "many.h5", *SMALL, "--memory", 1, "--epochs", 1, "--augment", "flip,shift")
    assert re.search("stream", done.stderr, re.IGNORECASE)
    assert easgd.json("predict", "run.h5", "test.h5")["accuracy"] > 0.95


def test_a_warm_start_keeps_the_network(easgd, images):
    first = easgd.json("train", images, "--layers", "conv4,pool,dense8", "--activation", "silu",
                       "--epochs", 3, "--validate", "test.h5", "--out", "first.h5")
    job = ["train", "test.h5", "--warm-start", "first.h5", "--steps", 1, "--lr", 1e-9]
    assert "other hidden layers" in easgd.refusal(*job, "--layers", "conv4k5,pool,dense8")
    assert "activation silu" in easgd.refusal(*job, "--activation", "relu")
    assert "labels are classes" in easgd.refusal(*job, "--loss", "huber")
    assert easgd.json(*job)["train_loss"] == pytest.approx(first["validation_loss"], rel=1e-3)


def test_the_winner_of_a_search_trains_the_same_network(easgd):
    save("a.h5", *waves(100))
    found = easgd.json("search", "a.h5", "--model", "cnn", "--activation", "silu", "--epochs", 2, "--rates",
                       "0.003,0.03", "--out", "search.h5")
    result = easgd.json("train", "search.best.yaml")
    assert stored_model()[0]["model"]["shape"] == [1, 48, 2] and settings()["activation"] == "silu"
    assert result["train_loss"] == pytest.approx(found["best_loss"], rel=1e-4)


def test_show_and_plot_take_a_cnn(easgd, images):
    easgd.run("train", images, *SMALL, "--augment", "flip", "--epochs", 2, "--holdout", 0.2)
    assert f"cnn, layers {SMALL[1]}, relu, augment flip" in easgd.run("show", "run.h5").stdout
    easgd.run("plot", "run.h5", "--out", "run.svg")
    assert "validation" in Path("run.svg").read_text()
