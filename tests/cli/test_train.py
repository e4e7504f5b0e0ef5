"""easgd train: what it computes, what it stores, and how it fails."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse
from problems import clouds, loss_and_slope, model, objective, optimum, read, save, settings, words

FASHION = Path("/usr/share/datasets/fashion-mnist")
TEXTBOOK = ["--scale", "none", "--optimizer", "sgd", "--schedule", "constant"]


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_matrix])
def test_a_given_rate_on_unscaled_rows_is_textbook_sgd(easgd, layout):
    x, y = np.array([[1.0, 7.0], [9.0, 2.0]]), np.array([34.5, 59.25])
    easgd.run("train", save("a.h5", layout(x), y), *TEXTBOOK, "--lr", 0.01, "--batch", 1, "--epochs", 1)
    answers = []
    for order in ([0, 1], [1, 0]):
        w = np.zeros(3)
        for row in order:
            w -= 0.01 * (w @ [*x[row], 1] - y[row]) * np.array([*x[row], 1])
        answers.append(pytest.approx(w, rel=1e-12))
    assert np.append(*model()) in answers


@pytest.mark.parametrize("classes", [2, 3])
def test_full_batch_descent_with_l2(easgd, classes):
    x, y = clouds(rows=50, classes=classes)
    easgd.run("train", save("a.h5", x, y), *TEXTBOOK, "--lr", 0.3, "--batch", 10**9, "--steps", 5,
              "--l2", 0.1)
    w = np.zeros((1 if classes == 2 else classes, 8))
    b = np.zeros(len(w))
    for _ in range(5):
        slope = loss_and_slope(x @ w.T + b, y)[1]
        w, b = w - 0.3 * (slope.T @ x + 0.1 * w), b - 0.3 * slope.sum(axis=0)
    assert np.append(*model()) == pytest.approx(np.append(w, b), abs=1e-12)


@pytest.mark.parametrize("choice", [[], ["--precondition", "diagonal"], ["--lr", 0.01]])
def test_l2_is_on_standardised_weights_and_figures_are_in_the_users_units(easgd, choice):
    x, _ = clouds()
    x = x * np.logspace(-2, 3, 8) + 50
    y = 1e4 + 300 * (x[:, 0] / x[:, 0].std() + np.random.default_rng(1).normal(size=len(x)))
    found = easgd.json("train", save("a.h5", x, y), "--l2", 0.2, *choice)
    coefficients, intercept = model()
    assert found["train_loss"] == pytest.approx(objective(x, y, 0, coefficients, intercept))
    penalty = 0.1 * np.sum((coefficients * x.std(axis=0)) ** 2)
    assert found["objective"] == pytest.approx(found["train_loss"] + penalty)
    assert found["objective"] == pytest.approx(optimum(x / x.std(axis=0), y, 0.2), rel=1e-3)
    assert read("run.h5", "center/train_loss")[[0, -1]] == pytest.approx([y.var() / 2, found["train_loss"]])


def test_the_choices_are_recorded_and_repeat_the_run(easgd):
    found = easgd.json("train", save("a.h5", *clouds()), "--holdout", 0.2)
    assert found["status"] == "finished" and found["workers"] == 1 and found["train_seconds"] > 0
    assert found["validation_loss"] < found["baseline_loss"] and found["validation_accuracy"] > 0.8
    chosen = settings()
    assert chosen["model"] == "softmax" and found["samples"] == 1600 * chosen["epochs"]
    names = ["model", "optimizer", "precondition", "precision", "lr", "batch", "epochs", "holdout", "l2",
             "refine"]
    easgd.run("train", "a.h5", *(f"--{name}={chosen[name]}" for name in names), "--out", "again.h5")
    assert np.array_equal(read("run.h5", "model/parameters"), read("again.h5", "model/parameters"))
    assert json.loads(read("run.h5", "model/schema"))["model"]["name"] == "softmax"


@pytest.mark.parametrize("weights, repeats", [("1=3", [1, 3]), ("2,1", [2, 1]), ("balanced", [1, 4])])
def test_a_class_weight_is_like_repeating_rows(easgd, weights, repeats):
    x, y = clouds(classes=2)
    kept = np.r_[np.flatnonzero(y == 0)[:800], np.flatnonzero(y == 1)[:200]]
    easgd.run("train", save("a.h5", x[kept], y[kept]), "--class-weights", weights, "--l2", 0)
    repeated = np.repeat(kept, np.array(repeats)[y[kept]])
    assert objective(x[repeated], y[repeated], 0, *model()) < 1.002 * optimum(x[repeated], y[repeated])


@pytest.mark.parametrize("shape", [[], ["--hidden", 12]])
@pytest.mark.parametrize("regression", [False, True])
def test_a_warm_start_begins_as_the_earlier_model(easgd, shape, regression):
    x, y = clouds()
    y = 50 + 10 * x[:, 0] + y if regression else y
    easgd.run("train", save("old.h5", x[:1000], y[:1000]), *shape, "--epochs", 5, "--out", "earlier.h5")
    x[:, 3] = 2
    save("new.h5", 1.3 * x[1000:] + 0.5, y[1000:])
    before = easgd.json("predict", "earlier.h5", "new.h5")["loss"]
    found = easgd.json("train", "new.h5", "--warm-start", "earlier.h5", "--epochs", 5)
    assert read("run.h5", "center/train_loss")[0] == pytest.approx(before, rel=1e-4)
    assert found["train_loss"] < before
    assert "hidden" in easgd.refusal("train", "new.h5", "--warm-start", "earlier.h5", "--hidden", 7,
                                     "--force")


def test_resuming_refuses_other_data(easgd):
    x, y = clouds()
    found = easgd.json("train", save("a.h5", x, y), "--validate", save("b.h5", x, y), "--epochs", 1e7,
                       "--max-time", 0.05)
    assert found["status"] == "stopped"
    assert easgd.json("train", "a.h5", "--resume", "--max-time", 0.05)["samples"] > found["samples"]
    x[1234, 5] += 1
    save("b.h5", x, y)
    assert "validation data" in easgd.refusal("train", "a.h5", "--resume")
    assert "training data" in easgd.refusal("train", save("a.h5", x, y), "--resume")


@pytest.mark.parametrize("shards", [1, 7, 100])
def test_order_and_sharding_do_not_matter(easgd, shards):
    x, y = clouds(rows=6000, classes=5)
    common = ["--validate", save("test.h5", *clouds(rows=20000, classes=5, seed=1)), "--epochs", 3, "--force"]
    shuffled = easgd.json("train", save("shuffled.h5", x, y), *common, ranks=3)
    cuts = np.sort(np.random.default_rng(shards).choice(np.arange(1, len(y)), shards - 1, replace=False))
    Path("shards").mkdir()
    for number, rows in enumerate(np.split(np.argsort(y), cuts)):
        save(f"shards/{number:03}.h5", x[rows], y[rows])
    found = easgd.json("train", "shards", *common, ranks=3)
    assert found["validation_accuracy"] == pytest.approx(shuffled["validation_accuracy"], abs=0.005)


def test_many_sparse_rows_sorted_by_label_reach_the_optimum(easgd):
    random = np.random.default_rng(3)
    rows, width = 100_003, 20_000
    columns = (random.random((rows, 5)) ** 3 * width / 5).astype(int) + np.arange(5) * width // 5
    starts = 5 * np.arange(rows + 1)
    x = scipy.sparse.csr_matrix((np.ones(columns.size), columns.ravel(), starts), (rows, width))
    y = (x @ random.normal(size=width) + random.logistic(size=rows) > 0).astype(int)
    easgd.run("train", save("a.h5", x[np.argsort(y)], np.sort(y)), "--scale", "none", "--l2", 1e-4)
    assert objective(x, y, 1e-4, *model()) < 1.002 * optimum(x, y, 1e-4)


def test_fewer_rows_than_workers(easgd):
    found = easgd.json("train", save("a.h5", [[1.0], [2.0], [4.0]], [2.5, 4.5, 8.5]), ranks=6)
    assert found["workers"] == 5
    assert np.append(*model()) == pytest.approx([2, 0.5], abs=1e-3)


@pytest.mark.parametrize("ranks", [0, 3])
def test_bad_input_gets_one_message(easgd, ranks):
    x, y = clouds()
    save("a.h5", x, y)
    assert "absent.h5" in easgd.refusal("train", "absent.h5", ranks=ranks)
    assert "1999" in easgd.refusal("train", save("short.h5", x, y[1:]), ranks=ranks)
    assert "narrow.h5" in easgd.refusal("train", "a.h5", "--validate", save("narrow.h5", x[:, 1:], y),
                                        ranks=ranks)
    assert "epochs" in easgd.refusal("train", "a.h5", "--epoch", 3, ranks=ranks)
    x[-3, 2] = np.nan
    assert "NaN" in easgd.refusal("train", save("nan.h5", x, y), ranks=ranks)
    assert not list(Path().glob("run.h5*"))


@pytest.mark.parametrize("options, cause", [
    (["--model", "logistic"], "there are 3"),
    (["--model", "softmax", "--hidden", 5], "no hidden layers"),
    (["--model", "mlp", "--hidden", "1000000,1000000"], "limit"),
    (["--class-weights", "7=2"], "no class is called '7'"),
    (["--class-weights", "1,2"], "2 weights for 3 classes"),
    (["--class-weights", "0=-1"], "positive"),
    (["--patience", 3], "validation"),
    (["--optimizer", "adam", "--precondition", "full"], "precondition full"),
])
def test_options_that_do_not_fit_the_data(easgd, options, cause):
    assert cause in easgd.refusal("train", save("a.h5", *clouds()), *options)


def test_a_failure_on_one_rank_ends_them_all(easgd):
    for folder in ("here", "elsewhere"):
        Path(folder).mkdir()
    save("here/a.h5", *clouds())
    train = [os.environ["EASGD"], "train", "a.h5"]
    command = [*easgd.command(ranks=2)[:-1], "--wdir", Path("here").resolve(), *train,
               ":", "-np", "1", "--wdir", Path("elsewhere").resolve(), *train]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=60)
    errors = [line for line in done.stderr.splitlines() if line.startswith("easgd: ")]
    assert done.returncode == 2 and len(errors) == 1 and "a.h5" in errors[0]


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_given_rate_that_diverges_keeps_the_trace_and_a_good_center(easgd, ranks):
    x, _ = clouds()
    assert "diverged" in easgd.refusal("train", save("a.h5", x, x[:, 0]), "--lr", 50, status=3, ranks=ranks)
    with h5py.File("run.h5") as file:
        assert file.attrs["status"] == "diverged" and len(file["center/train_loss"]) > 0
    assert easgd.json("predict", "run.h5", "a.h5")["r2"] > -0.01


def test_a_resumed_run_remembers_that_the_rate_was_given(easgd):
    x, y = clouds()
    rising = ["--precondition", "diagonal", "--lr", 5, "--warmup", 0.9, "--steps", 10**6]
    save("a.h5", x, x[:, 0] + y)
    assert easgd.json("train", "a.h5", *rising, "--max-time", 1e-6)["status"] == "stopped"
    assert easgd.json("train", "a.h5", "--resume", "--max-time", 1e-6)["status"] == "stopped"
    assert "diverged" in easgd.refusal("train", "a.h5", "--resume", status=3)


def test_a_run_is_not_overwritten_unasked(easgd):
    easgd.run("train", save("a.h5", *clouds()))
    before = Path("run.h5").read_bytes()
    assert "--force" in easgd.refusal("train", "a.h5", "--seed", 2, ranks=3)
    assert Path("run.h5").read_bytes() == before
    easgd.run("train", "a.h5", "--seed", 2, "--force")
    assert settings()["seed"] == 2


@pytest.mark.parametrize("config", sorted((Path(__file__).parents[2] / "configs").glob("*.yaml")),
                         ids=lambda p: p.name)
def test_the_shipped_configs_train(easgd, config):
    x = words(np.random.default_rng(0), 400, 50)
    found = easgd.json("train", config, save("a.h5", x, (x[:, 3].toarray().ravel() > 0).astype(int)))
    assert found["status"] == "finished"


@pytest.mark.skipif(not FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
@pytest.mark.skipif("EASGD_SANITIZED" in os.environ, reason="takes minutes under the sanitizers")
def test_fashion_mnist(easgd):
    def images(part):
        x = np.frombuffer(gzip.open(FASHION / f"{part}-images-idx3-ubyte.gz").read(), np.uint8, offset=16)
        y = np.frombuffer(gzip.open(FASHION / f"{part}-labels-idx1-ubyte.gz").read(), np.uint8, offset=8)
        return save(f"{part}.h5", x.reshape(-1, 784), y)

    def accuracy(*options, ranks):
        return easgd.json("train", *data, *options, "--force", ranks=ranks)["validation_accuracy"]

    data, network = [images("train"), "--validate", images("t10k")], ["--model", "mlp", "--hidden", "256,128"]
    assert accuracy(ranks=0) >= 0.840
    seeds = [accuracy(*network, "--epochs", 3, "--seed", seed, ranks=3) for seed in (1, 2, 3)]
    assert np.median(seeds) >= 0.880
    one, four, eight = (accuracy(*network, "--epochs", 4, "--deterministic", ranks=n) for n in (2, 5, 9))
    assert four >= one - 0.005 and eight >= one - 0.01
    assert accuracy(*network, "--epochs", 4, ranks=9) >= one - 0.02
