"""Streaming: an epoch of a network over 4 GB of shards under --memory 256, beside the same from memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from fashion import fashion_files
from harness import Bench, Case
from networks import streaming_sides

SHARDS = 22  # of 188 MB each: Fashion-MNIST's training set in float32, sorted by label


def write_shard(source: Path, path: Path) -> None:
    with h5py.File(source) as file:
        x, y = file["x"][:], file["y"][:]
    order = np.argsort(y, kind="stable")
    with h5py.File(path, "w") as file:
        file["x"], file["y"] = x[order].astype(np.float32), y[order]


def cases(bench: Bench) -> Iterator[Case]:
    train, test = fashion_files(bench)
    shards = [bench.made(f"streaming-{k}.h5", partial(write_shard, train)) for k in range(SHARDS)]
    for name, count in (("0.4 GB", 2), ("4 GB", SHARDS)):
        sides = streaming_sides(bench, shards[:count], test, "--hidden", "256,128", "--epochs", 1)
        yield Case(f"Streaming {name}", sides, "test accuracy", at_least=0.86)
