"""W7: a small convolutional network on Fashion-MNIST, to a test accuracy of 0.920. Then three other shapes,
to the peer's accuracy after half an epoch, and `--model cnn` with no other option, to 0.935."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from cifar import cifar_files
from fashion import fashion_files
from harness import Bench, Case
from networks import cnn_side, easgd_side, unvalidated_side

LAYERS = "conv32,pool,norm,conv64,pool,norm,dense128"
EPOCHS = 1.8
RECIPES = {
    "PyTorch, Muon": "--epochs 2 --optimizer muon --lr 0.01 --batch 128",
    "PyTorch, AdamW": "--epochs 3 --optimizer adamw --lr 0.003 --batch 128",
}


class Shape(NamedTuple):
    data: str
    layers: str
    epochs: float  # ours
    recipe: str


OTHER_RECIPE = "--epochs 0.5 --optimizer muon --lr 0.01 --batch 128"
OTHER_SHAPES = {
    "strided 5 x 5": Shape("fashion", "conv24k5s2,norm,conv48k5s2,norm,dense96", 0.5, OTHER_RECIPE),
    "residual": Shape("cifar", "conv32,pool,norm,res,conv64,pool,norm,res,globalavg", 0.33, OTHER_RECIPE),
    "signals": Shape("signals", "conv1d32k9,pool4,norm,conv1d64k5,pool4,norm,conv1d64k5,norm,globalavg", 0.33,
                     OTHER_RECIPE),
}
EQUAL_WITHIN = 0.005  # about the standard error of an accuracy on 10,000 rows


def write_signals(rows: int, path: Path) -> None:
    """512 samples of 3 noisy channels with a burst somewhere, whose frequency is one of 8 classes."""
    random = np.random.default_rng(rows)
    labels = random.integers(0, 8, rows)
    time = (np.arange(512) - random.uniform(64, 448, (rows, 1))).astype(np.float32)
    frequency = (0.2 * 1.25 ** labels[:, None]).astype(np.float32)
    burst = np.exp(-(time / 24) ** 2) * np.sin(frequency * time)
    x = random.standard_normal((rows, 1, 512, 3), np.float32)
    x += burst[:, None, :, None] * random.uniform(0.5, 1.5, (rows, 1, 1, 3)).astype(np.float32)
    with h5py.File(path, "w") as file:
        file["x"], file["y"] = x, labels


def files_of(bench: Bench, data: str) -> tuple[Path, Path]:
    if data == "signals":
        return (bench.made("signals-train.h5", partial(write_signals, 40_000)),
                bench.made("signals-test.h5", partial(write_signals, 10_000)))
    return cifar_files(bench.cifar, bench.folder) if data == "cifar" else fashion_files(bench)


def cases(bench: Bench) -> Iterator[Case]:
    fashion, ranks = fashion_files(bench), bench.cores + 1
    ours = easgd_side(bench, "easgd", *fashion, "--layers", LAYERS, "--epochs", EPOCHS, ranks=ranks)
    peers = [cnn_side(bench, name, *fashion, LAYERS, recipe) for name, recipe in RECIPES.items()]
    yield Case("W7 Fashion-MNIST", [ours, *peers], "test accuracy", at_least=0.920)

    ours = unvalidated_side(bench, "easgd", *fashion, "--model", "cnn", ranks=ranks, metric="accuracy")
    yield Case("W7 no options", [ours], "test accuracy", at_least=0.935)

    for name, shape in OTHER_SHAPES.items():
        files = files_of(bench, shape.data)
        ours = easgd_side(bench, "easgd", *files, "--layers", shape.layers, "--epochs", shape.epochs,
                          ranks=ranks)
        peer = replace(cnn_side(bench, "PyTorch", *files, shape.layers, shape.recipe), reference=True)
        yield Case(f"W7 other shape: {name}", [ours, peer], "test accuracy", margin=EQUAL_WITHIN)
