"""What the JAX and PyTorch networks share: their options, their data, their start and their schedule."""

import argparse
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def option_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser()
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--hidden", default="")
    parser.add_argument("--optimizer", default="nesterov")
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--batch", type=int, default=128, help="of each replica")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--replicas", type=int, default=1, help="copies of the network, a core each")
    parser.add_argument("--period", type=int, default=16, help="steps between averaging the replicas")
    parser.add_argument("--seed", type=int, default=1)
    return parser


@dataclass
class Task:
    x: Array
    y: Array
    test_x: Array
    test_y: Array
    regression: bool
    layers: list[tuple[Array, Array]]  # weights (inputs x outputs) and biases
    batches: Array  # replicas x steps x batch row numbers
    rates: Array  # for each step

    def quality(self, scores: Array) -> float:
        """Test accuracy, or the root mean squared error."""
        if self.regression:
            return float(np.sqrt(np.mean((scores[:, 0] - self.test_y) ** 2)))
        return float(np.mean(scores.argmax(axis=1) == self.test_y))


def standardise(train: Array, test: Array, precision: str) -> tuple[Array, Array]:
    """Centres each feature and divides all by one spread, which suits pixels. A sample is enough for both."""
    mean = train[:4000].mean(axis=0, dtype=precision)
    spread = float((train[:4000] - mean).std())
    parts = train.astype(precision), test.astype(precision)
    for part in parts:
        part -= mean
        part *= 1 / spread
    return parts


def load(options: argparse.Namespace) -> Task:
    with h5py.File(options.train) as train, h5py.File(options.test) as test:
        x, test_x = standardise(train["x"][:], test["x"][:], options.precision)
        y, test_y = train["y"][:], test["y"][:]
    regression = y.dtype.kind == "f"
    y = y.astype(options.precision if regression else np.int32)

    random = np.random.default_rng(options.seed)
    hidden = [int(width) for width in options.hidden.split(",") if width]
    widths = [x.shape[1], *hidden, 1 if regression else int(y.max()) + 1]
    layers = []
    for index, (inputs, outputs) in enumerate(zip(widths, widths[1:])):
        bound = np.sqrt((6 if 0 < index < len(hidden) else 1) / inputs)
        weights = random.uniform(-bound, bound, (inputs, outputs)).astype(options.precision)
        layers.append((weights, np.zeros(outputs, options.precision)))

    order = np.concatenate([random.permutation(len(x)) for _ in range(options.epochs)]).astype(np.int32)
    steps = len(order) // (options.replicas * options.batch)
    steps -= steps % options.period if options.replicas > 1 else 0
    batches = order[:options.replicas * steps * options.batch].reshape(options.replicas, steps, options.batch)
    done = np.arange(steps) / steps
    rates = options.lr * np.minimum((done + 1 / steps) / 0.05, (1 - done) / 0.95).clip(max=1)
    return Task(x, y, test_x, test_y, regression, layers, batches, rates.astype(options.precision))
