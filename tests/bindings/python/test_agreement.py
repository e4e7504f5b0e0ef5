"""Python and onnxruntime predict what the program does, for every kind of model."""

import easgd
import h5py
import numpy as np
import onnx
import onnxruntime
import pandas
import pytest
import scipy.sparse

ROWS = 300
IMAGE = "conv4,pool,norm,conv6,dense8"

# A row's shape, the labels, and the options.
MODELS = {
    "linear": ([5], "target", ""),
    "linear in float64": ([5], "target", "--precision float64"),
    "several targets": ([5], "targets", ""),
    "logarithms": ([5], "positive", "--target-scale log --hidden 8"),
    "some logarithms": ([5], "mixed", "--hidden 8"),
    "poisson": ([5], "counts", "--model linear --loss poisson"),
    "huber": ([5], "target", "--loss huber"),
    "logistic": ([5], "two", ""),
    "softmax": ([5], "words", ""),
    "unscaled": ([5], "three", "--scale none"),
    "sparse": ([40], "two", ""),
    "sparse network": ([40], "three", "--hidden 8"),
    "relu": ([5], "three", "--hidden 16,8"),
    "gelu": ([5], "targets", "--hidden 16,8"),
    "gelu in float64": ([5], "targets", "--layers dense8,norm,dense8,layernorm --precision float64"),
    "silu": ([5], "two", "--hidden 8 --activation silu"),
    "tanh": ([5], "target", "--hidden 8 --activation tanh"),
    "dense blocks": ([5], "three", "--layers dense8,norm,dropout0.2,res8,layernorm,res12"),
    "table network": ([5], "three", "--model mlp --ensemble 3"),
    "waves in float64": ([5], "target", "--layers embed2,dense8 --precision float64"),
    "images": ([9, 8, 3], "three", f"--layers {IMAGE}"),
    "images in float64": ([9, 8], "target", f"--layers {IMAGE} --precision float64"),
    "channels first": ([3, 9, 8], "three", f"--layers {IMAGE}"),
    "windows": ([9, 8, 2], "three", "--layers conv4k2,conv4k5s2,avgpool,conv3k1x2,pool2s1"),
    "image blocks": ([6, 7, 2], "two", "--layers norm,conv4,layernorm,res6,res,globalavg --activation gelu"),
    "signals": ([16], "target", "--shape 16 --layers conv4k5,pool,conv4,pool"),
    "signals, channels first": ([2, 40], "three", "--layers conv1d4,norm,globalmax"),
}


def write_rows(path, name, shape, labels):
    random = np.random.default_rng(1)
    plain = random.standard_normal((ROWS, *shape))
    score = plain.reshape(ROWS, -1)[:, :3].sum(axis=1)
    three = np.digitize(score, [-1, 1])
    y = {"target": 50 + 7 * score, "targets": np.column_stack([score, 100 - score ** 2]),
         "positive": np.exp(score), "mixed": np.column_stack([np.exp(3 * score), score]),
         "counts": random.poisson(np.exp(score / 2)), "two": score > 0, "three": 10 * three,
         "words": np.array([b"low", b"middle", b"high"])[three]}[labels]
    x = (plain * (plain > 1) if "sparse" in name else 20 + plain * random.uniform(2, 9, shape)).astype("f4")
    with h5py.File(path, "w") as file:
        file["y"] = y
        if "sparse" in name:
            rows = scipy.sparse.csr_matrix(x)
            file["x/data"], file["x/indices"], file["x/indptr"] = rows.data, rows.indices, rows.indptr
            file["x"].attrs["shape"] = x.shape
        else:
            file["x"] = x
    return x


def run_onnx(model, x, dtype=None):
    model.to_onnx("model.onnx", dtype)
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    assert session.get_inputs()[0].type == {"float32": "tensor(float)", "float64": "tensor(double)"}[
        dtype or model.description["precision"]]
    return session.run(None, {"x": x.reshape(len(x), -1).astype(dtype or model.description["precision"])})


@pytest.mark.parametrize("name", MODELS)
def test_agreement(program, name):
    shape, labels, options = MODELS[name]
    x = write_rows("rows.h5", name, shape, labels)
    program.run("train", "rows.h5", "--epochs", 4, *options.split())
    program.run("predict", "run.h5", "rows.h5", "--out", "expected.h5")
    model = easgd.load("run.h5")
    with h5py.File("expected.h5") as file:
        expected = file["prediction" if model.classes is None else "probability"][:].reshape(ROWS, -1)
        predictions = file["prediction"].asstr()[:] if labels == "words" else file["prediction"][:]
    assert expected.std(axis=0).min() > 1e-3
    # Probabilities agree to 1e-5, and targets to that share of their size.
    close = pytest.approx(expected / np.abs(expected).max(axis=0).clip(1), abs=1e-5)
    ours = model.predict(x).reshape(ROWS, -1) if model.classes is None else model.predict_proba(x)
    exported = [run_onnx(model, x, dtype) for dtype in (None, "float32", "float64")]
    for found in ours, *(outputs[0] for outputs in exported):
        assert found / np.abs(expected).max(axis=0).clip(1) == close
    if model.classes is not None and labels != "two":
        assert np.array_equal(model.predict(x), predictions)
    if model.classes is not None:
        assert np.array_equal(exported[0][1], exported[0][0].argmax(axis=1))


@pytest.mark.parametrize("options", ["--model mlp", "--hidden 8"])
def test_categories_and_dates_are_exported(program, options):
    random = np.random.default_rng(1)
    a, town, day = random.normal(size=ROWS), random.integers(12, size=ROWS), random.integers(900, size=ROWS)
    frame = pandas.DataFrame({"town": [f"town {k}" for k in town], "size": random.choice(["S", "L"], ROWS),
                              "a": a, "day": np.datetime64("2020-01-01") + day})
    frame.assign(y=a + town % 3 + day / 300).to_csv("rows.csv", index=False)
    program.run("train", "rows.csv", *options.split())
    model = easgd.load("run.h5")
    frame.loc[0, "town"] = "elsewhere"
    assert run_onnx(model, model.encode(frame))[0][:, 0] == pytest.approx(model.predict(frame), abs=1e-4)


def test_a_type_that_onnx_cannot_take_is_refused(program):
    write_rows("rows.h5", "", [3], "target")
    program.run("train", "rows.h5")
    with pytest.raises(easgd.InputError, match="float32 or float64, not int8"):
        easgd.load("run.h5").to_onnx("model.onnx", np.int8)
