"""Fashion-MNIST (Xiao, Rasul and Vollgraf 2017) as plain HDF5 files, which every side reads."""

import gzip
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from harness import Bench, Unavailable


def write_part(source: Path, part: str, path: Path) -> None:
    images, labels = source / f"{part}-images-idx3-ubyte.gz", source / f"{part}-labels-idx1-ubyte.gz"
    if not images.exists():
        raise Unavailable(f"{images} is missing: install dataset-fashion-mnist, or set --fashion")
    with h5py.File(path, "w") as file:
        pixels = np.frombuffer(gzip.decompress(images.read_bytes()), np.uint8, offset=16)
        file["x"] = pixels.reshape(-1, 28, 28)
        file["y"] = np.frombuffer(gzip.decompress(labels.read_bytes()), np.uint8, offset=8)


def fashion_files(bench: Bench) -> tuple[Path, Path]:
    """The training and the test file, with uint8 /x of N x 28 x 28 and /y."""
    return (bench.made("fashion-images-train.h5", partial(write_part, bench.fashion, "train")),
            bench.made("fashion-images-test.h5", partial(write_part, bench.fashion, "t10k")))
