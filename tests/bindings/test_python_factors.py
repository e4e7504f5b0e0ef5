"""A factorisation machine loads into Python, by way of the C library, and is its formula."""

import numpy as np
import pytest

import easgd


def test_a_loaded_machine_is_its_formula(program):
    program.run("generate", "ratings", "--users", 9, "--items", 7, "--rows", 2000, "--out", "r.csv")
    program.run("train", "r.csv", "--rank", 4)
    model = easgd.load("run.h5")
    vectors, biases = model.array("factors.vectors"), model.array("factors.biases")
    target = model.description["targets"][0]
    x = np.zeros((2, model.inputs))
    x[:, model.input_names.index("user=3")] = 1
    x[0, model.input_names.index("item=5")] = 1
    user, item = 2, 10 + 4  # the users' codes end with one for the unseen
    alone = model.array("factors.intercept")[0] + biases[user]
    scores = np.array([alone + biases[item] + vectors[user] @ vectors[item], alone])
    assert model.predict(x) == pytest.approx(scores / target["factor"] + target["shift"], abs=1e-5)
    with pytest.raises(easgd.InputError, match="ONNX"):
        model.to_onnx("model.onnx")
