"""--model factors learns generated ratings down to near their noise, as any other model is run."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

FIXTURES = Path(__file__).parents[1] / "fixtures"
TRAIN = ["train", "r.csv", "--model", "factors", "--force"]
NOISE = 0.3  # the biases alone leave 0.58


def generate(easgd, name, *options, rows=12000):
    easgd.run("generate", "ratings", "--users", 150, "--items", 80, "--rank", 3, "--noise", NOISE,
              "--rows", rows, "--out", name, "--force", *options)


@pytest.fixture(autouse=True)
def ratings(easgd):
    generate(easgd, "r.csv")
    generate(easgd, "test.csv", "--part", 1, rows=4000)


def rmse(easgd, run="run.h5", test="test.csv"):
    return easgd.json("predict", run, test)["rmse"]


def settings_of(run="run.h5"):
    with h5py.File(run) as file:
        return dict(file["settings"].attrs)


def arrays_of(run="run.h5"):
    with h5py.File(run) as file:
        values = file["model/parameters"][:].astype(float)
        return {each["name"]: values[each["offset"]:][:np.prod(each["shape"])].reshape(each["shape"])
                for each in json.loads(file["model/layout"][()])}


def predictions(easgd, data, run="run.h5"):
    easgd.run("predict", run, data, "--out", "p.npy", "--force")
    return np.load("p.npy")


@pytest.mark.parametrize("ranks", [0, 5])
def test_no_other_option_gets_near_the_noise(easgd, ranks):
    assert easgd.json(*TRAIN, ranks=ranks)["rollbacks"] == 0
    assert rmse(easgd) < 1.15 * NOISE


def test_streamed_shards_are_tried_on_all_ranks(easgd):
    generate(easgd, "shards", "--shards", 3, rows=80000)
    done = easgd.run("train", "shards", "--model", "factors", "--memory", 1, ranks=3)
    assert "in memory" not in done.stderr
    assert rmse(easgd) < 1.1 * NOISE


def test_the_stored_settings_repeat_the_run(easgd):
    easgd.run(*TRAIN)
    chosen = settings_of()
    options = [word for name in ("rank", "l2", "bias_l2", "lr", "epochs")
               for word in (f"--{name.replace('_', '-')}", chosen[name])]
    easgd.run(*TRAIN, *options, "--out", "again.h5")
    assert np.array_equal(arrays_of()["factors.vectors"], arrays_of("again.h5")["factors.vectors"])


def test_given_options_are_kept(easgd):
    easgd.run("train", "r.csv", "--rank", 0)
    assert 0.5 < rmse(easgd) < 0.65
    easgd.run(*TRAIN, "--rank", 5, "--l2", 10, "--epochs", 3)
    assert [settings_of()[name] for name in ("rank", "l2", "epochs")] == [5, 10, 3]
    assert np.abs(arrays_of()["factors.vectors"]).max() < 1e-3


@pytest.mark.parametrize("options", [["--optimizer", "adam"], ["--optimizer", "nesterov"], ["--clip", 1],
                                     ["--precision", "float64"], ["--loss", "huber"],
                                     ["--stop-holdout", 500]])
def test_the_options_of_any_model_work(easgd, options):
    easgd.run(*TRAIN, *options)
    assert rmse(easgd) < 1.25 * NOISE


def test_the_unseen_are_predicted_from_the_known_biases(easgd):
    Path("names.csv").write_text("user,item,stars\n" + "".join(
        f"{user},{item},{1 + u + 2 * i}\n" for u, user in enumerate(["al", "bo", "cy"])
        for i, item in enumerate(["pen", "ink"])) * 50)
    easgd.run("import", "names.csv", "--out", "shards")  # which takes the stars for classes
    easgd.run("train", "shards", "--model", "factors")
    Path("new.csv").write_text("user,item\nal,pen\ncy,new\nnew,ink\nnew,new\n")
    assert predictions(easgd, "new.csv") == pytest.approx([1, 4, 4, 3], abs=0.15)


def test_clicks_gain_on_their_biases(easgd):
    generate(easgd, "r.csv", "--classes", 2, rows=50000)
    generate(easgd, "test.h5", "--classes", 2, "--part", 1)
    losses = [easgd.json(*TRAIN, "--validate", "test.h5", *rank)["validation_loss"]
              for rank in ([], ["--rank", 0])]
    assert losses[0] < losses[1] - 0.03


def test_numbers_multiply_and_an_outlier_does_no_harm(easgd):
    x = np.random.default_rng(1).normal(size=(3000, 4))
    y = (x[:, 0] + 5) * x[:, 1] - x[:, 2]
    x[0, 3] = 1e4
    for name, rows in ("r.csv", slice(2500)), ("test.csv", slice(2500, None)):
        np.savetxt(name, np.c_[x, y][rows], delimiter=",", header="a,b,c,d,y", comments="")
    summary = easgd.json(*TRAIN, "--validate", "test.csv")
    assert summary["validation_rmse"] < 0.15 and summary["rollbacks"] == 0


def test_sparse_rows_and_a_headerless_log_learn_the_same(easgd):
    for name in "r", "test":
        rows = np.loadtxt(f"{name}.csv", delimiter=",", skiprows=1)
        Path(f"{name}.svm").write_text("".join(f"{y} {u:.0f}:1 {150 + i:.0f}:1\n" for u, i, y in rows))
        Path(f"{name}.log").write_text("".join(f"{u:.0f}\t{i:.0f}\t{y}\t{880000000 + 977 * k}\n"
                                               for k, (u, i, y) in enumerate(rows)))
    for kind, options in ("svm", []), ("log", ["--target", 3]):
        easgd.run("train", f"r.{kind}", "--model", "factors", "--force", *options)
        assert rmse(easgd, test=f"test.{kind}") < 1.2 * NOISE
    assert "--model factors" in easgd.run("train", "r.log", "--target", 3, "--force", "--epochs", 1).stderr


def test_only_a_table_of_identifiers_is_pointed_to_it(easgd):
    assert "--model factors" in easgd.run("train", "r.csv", "--epochs", 1).stderr
    easgd.run("generate", "linear", "--features", 2, "--rows", 500, "--out", "plain.csv")
    assert "--model factors" not in easgd.run("train", "plain.csv", "--force").stderr


def test_a_stopped_run_resumes_on_other_ranks_with_its_choices(easgd):
    stopped = easgd.json(*TRAIN, "--epochs", 1500, "--max-time", 0.02)
    chosen = settings_of()
    assert stopped["status"] == "stopped"
    assert easgd.json("train", "r.csv", "--resume", ranks=3)["epochs"] == 1500
    assert all(settings_of()[name] == chosen[name] for name in ("rank", "l2", "bias_l2", "lr"))
    assert rmse(easgd) < 1.2 * NOISE


def test_a_warm_start_keeps_the_model(easgd):
    easgd.run(*TRAIN)
    generate(easgd, "more.csv", "--part", 2, rows=500)
    easgd.run("train", "more.csv", "--warm-start", "run.h5", "--steps", 1, "--lr", 1e-9, "--out", "next.h5")
    before = predictions(easgd, "test.csv")
    assert predictions(easgd, "test.csv", "next.h5") == pytest.approx(before, abs=1e-4)
    assert "leave --rank out" in easgd.refusal(*TRAIN, "--warm-start", "run.h5", "--rank", 2, "--out", "b.h5")


@pytest.mark.parametrize("rows", [1, 25])
def test_a_few_rows_give_a_model(easgd, rows):
    generate(easgd, "r.csv", rows=rows)
    easgd.run(*TRAIN, "--categorical", "user", "--categorical", "item", "--label-kind", "targets")
    assert rmse(easgd) < 2


@pytest.mark.parametrize("options, words, ranks", [
    (["--model", "factors", "--hidden", 8], "--hidden does not apply", 3),
    (["--model", "factors", "--optimizer", "muon"], "muon does not apply", 0),
    (["--model", "factors", "--target", "rating", "--target", "item"], "one target", 0),
    (["--model", "factors", "--target", "item", "--label-kind", "classes"], "80 classes", 0),
    (["--model", "linear", "--rank", 4], "--rank is for --model factors", 0),
])
def test_refusals(easgd, options, words, ranks):
    assert words in easgd.refusal("train", "r.csv", *options, ranks=ranks)


def test_a_stored_machine_predicts(easgd):
    shutil.copy(FIXTURES / "format-3/factors.h5", "run.h5")
    assert "factors" in easgd.run("show", "run.h5").stdout
    assert rmse(easgd) < 1.2 * NOISE
