"""Looks for cliffs in the rest of the program: each feature beside the plain run that it should resemble."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from fashion import fashion_files
from harness import Bench, Case, Side, Word, run_once
from networks import easgd_side

NETWORK = ("--model", "mlp", "--hidden", "256,128", "--epochs", 3)


def compress(source: Path, method: str, path: Path) -> None:
    with h5py.File(source) as plain, h5py.File(path, "w") as packed:
        for name in ("x", "y"):
            packed.create_dataset(name, data=plain[name][:], compression=method)


def write_words(rows: int, classes: int, path: Path) -> None:
    """CSR rows of 40 words out of 200,000, a quarter of them from a stock that belongs to the row's class."""
    random = np.random.default_rng(rows)
    labels = random.integers(0, classes, rows)
    words = random.integers(0, 5000, (rows, 40))
    words[:, ::4] = labels[:, None] * 100 + words[:, ::4] % 100
    with h5py.File(path, "w") as file:
        file["x/indices"] = (words + 5000 * np.arange(40)).astype(np.int32).ravel()
        file["x/data"] = np.ones(words.size, np.float32)
        file["x/indptr"] = 40 * np.arange(rows + 1)
        file["x"].attrs["shape"] = (rows, 200_000)
        file["y"] = labels


def write_small_table(path: Path) -> None:
    x = np.random.default_rng(1).standard_normal((100, 4))
    np.savetxt(path, np.column_stack([x, x.sum(axis=1) > 0]), "%g", ",", header="a,b,c,d,y", comments="")


def training_cases(bench: Bench) -> Iterator[Case]:
    train, test = fashion_files(bench)
    ranks = bench.cores + 1
    plain = replace(easgd_side(bench, "plain", train, test, *NETWORK, ranks=ranks), reference=True)
    variants: dict[str, tuple[Path, tuple[Word, ...]]] = {
        "gzip shard": (bench.made("fashion-gzip.h5", partial(compress, train, "gzip")), ()),
        "LZF shard": (bench.made("fashion-lzf.h5", partial(compress, train, "lzf")), ()),
        "a checkpoint every 0.1 s": (train, ("--checkpoint-every", 0.1)),
        "clipping": (train, ("--clip", 5)),
        "L2": (train, ("--l2", 1e-5)),
    }
    for name, (data, options) in variants.items():
        side = easgd_side(bench, name, data, test, *NETWORK, *options, ranks=ranks)
        yield Case(f"Commands: {name}", [side, plain], "test accuracy", at_least=0.875)


def sparse_cases(bench: Bench) -> Iterator[Case]:
    files = [bench.made(f"words-{rows}.h5", partial(write_words, rows, 20)) for rows in (200_000, 10_000)]
    for model in (("softmax",), ("mlp", "--hidden", "32")):
        side = easgd_side(bench, "easgd", files[0], files[1], "--model", *model, "--epochs", 2,
                          ranks=bench.cores + 1)
        yield Case(f"Commands: sparse {model[0]}", [side], "test accuracy", at_least=0.95)


def other_cases(bench: Bench) -> Iterator[Case]:
    train, test = fashion_files(bench)
    output = ("--out", bench.folder / "commands.h5", "--force")
    model = bench.made("fashion-model.h5", lambda path: run_once(
        Side("", bench.easgd("train", train, *NETWORK, "--out", path), lambda said: (None, 0), ours=True), 1))
    predict = Side("easgd", bench.easgd("predict", model, train), lambda said: (None, said["accuracy"]), True)
    yield Case("Commands: predict 60,000 rows", [predict], "training accuracy", at_least=0.89)

    search = bench.easgd("search", train, "--validate", test, *NETWORK, *output, ranks=bench.cores + 1)
    side = Side("easgd", search, lambda said: (None, said["best_lr"]), True)
    yield Case("Commands: search", [side], "best rate")

    table = bench.made("small.csv", write_small_table)
    sides = [Side(name, bench.easgd("train", table, *output, ranks=ranks),
                  lambda said: (said["train_seconds"], said["train_loss"]), ours=True)
             for name, ranks in (("alone", 0), ("under mpirun", bench.cores + 1))]
    yield Case("Commands: 100 rows", sides, "training loss", at_most=0.3)


def cases(bench: Bench) -> Iterator[Case]:
    for group in (training_cases, sparse_cases, other_cases):
        yield from group(bench)
