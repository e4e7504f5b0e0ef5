"""W10: regression on 96 dense inputs by three layers of 512, to the test RMSE of the peers' three epochs."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from harness import Bench, Case
from networks import easgd_side, replica_sides

HIDDEN = "512,512,512"
EPOCHS = 2.5
PEERS_RMSE = 0.255
ADAM = "--optimizer adam --beta2 0.95 --lr 0.003 --batch 128 --epochs 3"
RECIPES = {"JAX": ADAM, "PyTorch": ADAM, "PyTorch, bfloat16": f"{ADAM} --precision bfloat16"}


def write_sines(rows: int, path: Path) -> None:
    """y = sin(1.5 x W) v / 4.5, with x and v standard normal, and W 96 x 48 of deviation 0.1."""
    truth = np.random.default_rng(0)
    x = np.random.default_rng(rows).standard_normal((rows, 96), np.float32)
    y = np.sin(1.5 * x @ truth.normal(0, 0.1, (96, 48))) @ truth.standard_normal(48) / 4.5
    with h5py.File(path, "w") as file:
        file["x"], file["y"] = x, y.astype(np.float32)


def cases(bench: Bench) -> Iterator[Case]:
    files = (bench.made("dense-sines-train.h5", partial(write_sines, 200_000)),
             bench.made("dense-sines-test.h5", partial(write_sines, 20_000)))
    ours = easgd_side(bench, "easgd", *files, "--hidden", HIDDEN, "--epochs", EPOCHS, ranks=bench.cores + 1)
    peers = replica_sides(bench, RECIPES, *files, "--hidden", HIDDEN, "--activation", "gelu")
    yield Case("W10 dense regression", [ours, *peers], "test RMSE", at_most=PEERS_RMSE)
