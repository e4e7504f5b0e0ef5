"""Softmax regression by scikit-learn's L-BFGS, in float32 on centred pixels."""

import argparse
import json
import time
import warnings

import h5py
from mlp_task import standardise
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

parser = argparse.ArgumentParser()
parser.add_argument("train")
parser.add_argument("test")
parser.add_argument("--iterations", type=int, required=True)
options = parser.parse_args()
warnings.simplefilter("ignore", ConvergenceWarning)

with h5py.File(options.train) as train, h5py.File(options.test) as test:
    x, test_x = standardise(train["x"][:], test["x"][:], "float32")
    y, test_y = train["y"][:], test["y"][:]
mean = x.mean(axis=0)
x -= mean
began = time.perf_counter()
model = LogisticRegression(max_iter=options.iterations).fit(x, y)
seconds = time.perf_counter() - began
print(json.dumps({"seconds": seconds, "quality": model.score(test_x - mean, test_y)}))
