"""What the JAX and PyTorch networks share: their options, their data, their start and their schedule."""

import argparse
import math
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
    parser.add_argument("--beta2", type=float, default=0.999, help="of Adam")
    parser.add_argument("--activation", default="relu")
    parser.add_argument("--precision", default="float32", help="bfloat16 keeps the parameters in float32")
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--batch", type=int, default=128, help="of each replica")
    parser.add_argument("--epochs", type=float, default=3)
    parser.add_argument("--replicas", type=int, default=1, help="copies of the network, a core each")
    parser.add_argument("--period", type=int, default=16, help="steps between averaging the replicas")
    parser.add_argument("--seed", type=int, default=1)
    return parser


@dataclass
class Task:
    x: Array  # flat rows
    y: Array  # classes, or rows x outputs standardised targets
    test_x: Array
    test_y: Array  # targets are less their training means, but not scaled
    target_spreads: Array
    axes: tuple[int, ...]  # of a row in the file
    regression: bool
    layers: list[tuple[Array, Array]]  # weights (inputs x outputs) and biases
    batches: Array  # replicas x steps x batch row numbers
    rates: Array  # for each step

    @property
    def outputs(self) -> int:
        return len(self.layers[-1][1])

    def quality(self, scores: Array) -> float:
        """Test accuracy, or the root mean squared error over all outputs, in the data's units."""
        if self.regression:
            return float(np.sqrt(np.mean((scores * self.target_spreads - self.test_y) ** 2)))
        return float(np.mean(scores.argmax(axis=1) == self.test_y))


def standardise(train: Array, test: Array, precision: str) -> tuple[Array, Array]:
    """Centres each feature and divides all by one spread, which suits pixels. A sample is enough for both."""
    train, test = (part.reshape(len(part), -1) for part in (train, test))
    mean = train[:4000].mean(axis=0, dtype=precision)
    spread = float((train[:4000] - mean).std())
    parts = train.astype(precision), test.astype(precision)
    for part in parts:
        part -= mean
        part *= 1 / spread
    return parts


def load(options: argparse.Namespace) -> Task:
    precision = "float32" if options.precision == "bfloat16" else options.precision
    with h5py.File(options.train) as train, h5py.File(options.test) as test:
        x, test_x = standardise(train["x"][:], test["x"][:], precision)
        y, test_y = train["y"][:], test["y"][:]
        axes = train["x"].shape[1:]
    regression = y.dtype.kind == "f"
    spreads = np.ones(1)
    if regression:
        y, test_y = (part.reshape(len(part), -1).astype(np.float64) for part in (y, test_y))
        means, spreads = y.mean(axis=0), y.std(axis=0)
        y, test_y = (y - means) / spreads, test_y - means
    y = y.astype(precision if regression else np.int32)

    random = np.random.default_rng(options.seed)
    hidden = [int(width) for width in options.hidden.split(",") if width]
    widths = [x.shape[1], *hidden, y.shape[1] if regression else int(y.max()) + 1]
    layers = []
    for index, (inputs, outputs) in enumerate(zip(widths, widths[1:])):
        bound = np.sqrt((6 if 0 < index < len(hidden) else 1) / inputs)
        weights = random.uniform(-bound, bound, (inputs, outputs)).astype(precision)
        layers.append((weights, np.zeros(outputs, precision)))

    passes = [random.permutation(len(x)) for _ in range(math.ceil(options.epochs))]
    order = np.concatenate(passes).astype(np.int32)
    steps = round(options.epochs * len(x)) // (options.replicas * options.batch)
    steps -= steps % options.period if options.replicas > 1 else 0
    batches = order[:options.replicas * steps * options.batch].reshape(options.replicas, steps, options.batch)
    done = np.arange(steps) / steps
    rates = options.lr * np.minimum((done + 1 / steps) / 0.05, (1 - done) / 0.95).clip(max=1)
    return Task(x, y, test_x, test_y, spreads, axes, regression, layers, batches, rates.astype(precision))
