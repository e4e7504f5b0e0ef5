"""L2-regularised logistic regression on CSR shards, by scikit-learn's SGD, LIBLINEAR or Vowpal Wabbit."""

import argparse
import json
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.sparse

WABBIT = ("--quiet", "-b", "20")

parser = argparse.ArgumentParser()
parser.add_argument("method", choices=["sgd", "liblinear", "wabbit"])
parser.add_argument("train", type=Path)
parser.add_argument("test", type=Path)
parser.add_argument("--l2", type=float, required=True)
parser.add_argument("--epochs", type=int, default=1000)
parser.add_argument("--lr", type=float, default=1.0)
parser.add_argument("--tolerance", type=float, default=1e-3)
parser.add_argument("--replicas", type=int, default=1, help="of sgd, a thread each")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()


def load(path: Path) -> tuple[Any, Any]:
    with h5py.File(path) as file:
        parts = tuple(file["x"][name][:] for name in ("data", "indices", "indptr"))
        return scipy.sparse.csr_matrix(parts, shape=file["x"].attrs["shape"]), file["y"][:]


def by_scikit_learn() -> tuple[float, Any]:
    """The seconds of the fit, and the test rows' scores."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, SGDClassifier

    warnings.simplefilter("ignore", ConvergenceWarning)
    x, y = load(options.train)
    if options.method == "sgd":
        model = SGDClassifier("log_loss", alpha=options.l2, max_iter=options.epochs, tol=None, shuffle=False,
                              random_state=options.seed)
    else:
        model = LogisticRegression(solver="liblinear", dual=True, C=1 / (options.l2 * len(y)),
                                   tol=options.tolerance, max_iter=options.epochs, random_state=options.seed)
    began = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - began, model.decision_function(load(options.test)[0])


def by_replicas() -> tuple[float, Any]:
    """scikit-learn's SGD on a share of the rows in each thread, with the models averaged after each pass."""
    from sklearn import set_config
    from sklearn.linear_model import SGDClassifier

    x, y = load(options.train)
    edges = np.linspace(0, len(y), options.replicas + 1, dtype=int)
    shares = [(x[first:end], y[first:end]) for first, end in zip(edges, edges[1:])]
    models = [SGDClassifier("log_loss", alpha=options.l2, shuffle=False) for _ in shares]

    def one_pass(model: Any, share: tuple[Any, Any]) -> None:
        set_config(assume_finite=True)  # or each pass would check the rows again
        model.partial_fit(*share, classes=[0, 1])

    began = time.perf_counter()
    with ThreadPoolExecutor(options.replicas) as pool:
        for _ in range(options.epochs):
            list(pool.map(one_pass, models, shares))
            weights = np.mean([model.coef_ for model in models], axis=0)
            bias = np.mean([model.intercept_ for model in models], axis=0)
            for model in models:
                model.coef_[:], model.intercept_[:] = weights, bias
    return time.perf_counter() - began, models[0].decision_function(load(options.test)[0])


def wabbit_cache(path: Path) -> Path:
    """The rows in Vowpal Wabbit's own format, made once."""
    from sklearn.datasets import dump_svmlight_file
    from vowpalwabbit import Workspace

    cache, text = path.with_suffix(".cache"), path.with_suffix(".text")
    if not cache.exists():
        x, y = load(path)
        dump_svmlight_file(x, 2 * y - 1, str(text))
        text.write_bytes(b"".join(line.replace(b" ", b" | ", 1) for line in text.open("rb")))
        Workspace(arg_list=[*WABBIT, "--noop", "-d", str(text), "--cache_file", str(cache)]).finish()
        text.unlink()
    return cache


def by_wabbit() -> tuple[float, Any]:
    from vowpalwabbit import Workspace

    cache = wabbit_cache(options.train)
    began = time.perf_counter()
    model = Workspace(arg_list=[*WABBIT, "--loss_function", "logistic", "--holdout_off", "--adaptive",
                                "-l", str(options.lr), "--passes", str(options.epochs),
                                "--cache_file", str(cache)])
    seconds = time.perf_counter() - began
    x = load(options.test)[0]
    weights = np.array([model.get_weight(j) for j in range(x.shape[1])])
    return seconds, x @ weights + model.predict("|")


fit = by_wabbit if options.method == "wabbit" else by_replicas if options.replicas > 1 else by_scikit_learn
seconds, scores = fit()
signs = 2.0 * load(options.test)[1] - 1
print(json.dumps({"seconds": seconds, "quality": float(np.logaddexp(0, -signs * scores).mean())}))
