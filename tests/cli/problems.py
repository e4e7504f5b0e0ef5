"""Data files for the tests of train and predict, and the exact answers to hold them to."""

import h5py
import numpy as np
import scipy.optimize
import scipy.sparse
import scipy.special


def save(path, x, y=None):
    """A shard, as h5py and SciPy users write one."""
    with h5py.File(path, "w") as file:
        if scipy.sparse.issparse(x):
            for part in ("data", "indices", "indptr"):
                file[f"x/{part}"] = getattr(x, part)
            file["x"].attrs["shape"] = x.shape
        else:
            file["x"] = x
        if y is not None:
            file["y"] = y
    return path


def read(path, name):
    with h5py.File(path) as file:
        node = file[name]
        if isinstance(node, h5py.Group):
            parts = tuple(node[part][()] for part in ("data", "indices", "indptr"))
            return scipy.sparse.csr_matrix(parts, shape=node.attrs["shape"])
        return node[()]


def settings(path="run.h5"):
    with h5py.File(path) as file:
        return dict(file["settings"].attrs)


def model(path="run.h5"):
    return read(path, "model/coefficients"), read(path, "model/intercept")


def clouds(rows=2000, features=8, classes=3, seed=0):
    """Overlapping normal classes. Every seed has the same centers."""
    centers = np.random.default_rng(99).normal(size=(classes, features)) * 2.5 / np.sqrt(features)
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    return centers[y] + random.normal(size=(rows, features)), y


def words(random, rows, width, draws=20):
    """Sparse rows whose columns have log-uniform popularity."""
    columns = (width ** random.random(rows * draws)).astype(np.int32) - 1
    x = scipy.sparse.csr_matrix((np.full(rows * draws, draws**-0.5), columns, np.arange(rows + 1) * draws),
                                shape=(rows, width))
    x.sum_duplicates()
    return x


def loss_and_slope(scores, y):
    """The mean loss and its derivative by each score. Float labels are targets, and whole ones classes."""
    if y.dtype.kind == "f":
        return np.mean((scores[:, 0] - y) ** 2) / 2, (scores - y[:, None]) / len(y)
    logistic = scores.shape[1] == 1
    logs = scipy.special.log_softmax(np.c_[np.zeros(len(y)), scores] if logistic else scores, axis=1)
    slope = (np.exp(logs) - np.eye(logs.shape[1])[y]) / len(y)
    return -logs[np.arange(len(y)), y].mean(), slope[:, int(logistic):]


def objective(x, y, l2, coefficients, intercept):
    return loss_and_slope(x @ coefficients.T + intercept, y)[0] + l2 / 2 * np.sum(coefficients**2)


def optimum(x, y, l2=0.0):
    """The least objective, by L-BFGS in coordinates w = basis @ u where it is well conditioned."""
    if scipy.sparse.issparse(x):
        basis = scipy.sparse.diags(1 / np.sqrt(np.ravel(x.multiply(x).mean(axis=0)) + 10 * l2))
    else:
        x = x - x.mean(axis=0)
        sizes = np.sqrt(x.var(axis=0) + l2 + 1e-300)
        moments = x.T @ x / len(y) + l2 * np.eye(x.shape[1])
        values, vectors = np.linalg.eigh(moments / np.outer(sizes, sizes))
        basis = vectors[:, values > 1e-13] / np.sqrt(values[values > 1e-13]) / sizes[:, None]
    unit = y.std() if y.dtype.kind == "f" else 1
    y = (y - y.mean()) / unit if y.dtype.kind == "f" else y
    z, outputs = x @ basis, 1 if y.dtype.kind == "f" or y.max() == 1 else y.max() + 1

    def function(flat):
        u = flat.reshape(-1, outputs)
        w = basis @ u[:-1]
        loss, slope = loss_and_slope(z @ u[:-1] + u[-1], y)
        gradient = np.r_[z.T @ slope + l2 * (basis.T @ w), [slope.sum(axis=0)]]
        return loss + l2 / 2 * np.sum(w**2), gradient.ravel()

    start = np.zeros((z.shape[1] + 1) * outputs)
    return unit**2 * scipy.optimize.minimize(function, start, jac=True, method="L-BFGS-B", tol=1e-9).fun
