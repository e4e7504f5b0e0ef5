"""A column that varies only by rounding is a constant; one with a large offset and real variation is not."""

import numpy as np
import pytest
import scipy.sparse
from problems import model, save


def table(third, seed=0):
    """Rows whose target follows their first two columns."""
    x = np.random.default_rng(seed).normal(size=(len(third), 2)).astype(third.dtype)
    return np.c_[x, third], x.astype(float) @ [2, 3] + 1


def rounded(value, dtype, rows=400):
    steps = np.random.default_rng(1).integers(-1, 2, rows)
    return (dtype(value) + steps * np.spacing(dtype(value))).astype(dtype)


def predictions(easgd, x):
    easgd.run("predict", "run.h5", save("new.h5", x, np.arange(len(x)) + 0.5), "--out", "p.csv", "--force")
    return np.genfromtxt("p.csv", delimiter=",", names=True)["prediction"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("options", [[], ["--optimizer", "adam"], ["--lr", 0.1], ["--l2", 1e-6],
                                     ["--model", "mlp"], ["--model", "mlp", "--scale", "none", "--l2", 1e-6]])
def test_rounding_noise_gets_no_weight(easgd, dtype, options):
    found = easgd.json("train", save("a.h5", *table(rounded(0.3, dtype))), *options)
    assert found["train_r2"] > 0.99
    usual, far = (predictions(easgd, table(np.full(20, value, dtype), seed=2)[0]) for value in (0.3, 1e9))
    assert np.array_equal(usual, far)


@pytest.mark.parametrize("ranks", [0, 3])
def test_a_constant_in_sparse_rows_leaves_its_weight_to_the_intercept(easgd, ranks):
    x, y = table(rounded(7.1, np.float64))
    easgd.run("train", save("a.h5", scipy.sparse.csr_matrix(x), y), ranks=ranks)
    assert np.append(*model()) == pytest.approx([2, 3, 0, 1], abs=1e-4)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
@pytest.mark.parametrize("dtype, spread", [(np.float64, 100), (np.float32, 1500)])
def test_a_timestamp_is_used(easgd, form, dtype, spread):
    times = (1.7e9 + spread * np.random.default_rng(3).normal(size=400)).astype(dtype)
    x, y = table(times)
    y += 5 * (times.astype(float) - 1.7e9) / spread
    assert easgd.json("train", save("a.h5", form(x), y))["train_r2"] > 0.999


@pytest.mark.parametrize("name", ["linear", "mlp"])
def test_a_target_that_varies_by_rounding_is_predicted_as_a_constant(easgd, name):
    x, _ = table(np.arange(400.0))
    found = easgd.json("train", save("a.h5", x, rounded(0.3, np.float64)), "--model", name)
    assert found["baseline_loss"] == 0
    assert predictions(easgd, x[:20]) == pytest.approx(0.3, abs=1e-4)
