"""Networks on data other than Fashion-MNIST: easgd chooses its optimizer, rate and batch, and JAX gets the
best of a grid. The bound on quality comes from that grid alone, so easgd may fall short of it."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from harness import Bench, Case, Report, Side, Unavailable, Word, run_once
from networks import jax_side, unvalidated_side
from pmlb import Array, all_tables, read_split, write_split


class Shape(NamedTuple):
    data: str
    hidden: str
    epochs: int
    classes: bool


SHAPES = [
    Shape("sines", "256,256", 3, classes=False),
    Shape("clouds", "96,48", 3, classes=True),
    Shape("letter", "200,200", 20, classes=True),
    Shape("201_pol", "64,64,64", 20, classes=False),
]
RULES = [*product(["nesterov"], [0.04, 0.08, 0.32, 0.64]), *product(["adam"], [0.004, 0.016, 0.032, 0.064])]
BATCHES = (64, 256, 1024)  # over all cores
SLACK = 1.1  # the error that counts as reached, over the least in the grid
ROWS, TEST_ROWS = 100_000, 20_000


def sines() -> tuple[Array, Array]:
    """A sum of 48 sines of 96 normal features."""
    random = np.random.default_rng(1)
    x = random.standard_normal((ROWS + TEST_ROWS, 96))
    return x, np.sin(x @ random.normal(0, 0.15, (96, 48))) @ random.standard_normal(48)


def clouds() -> tuple[Array, Array]:
    """8 classes in 24 dimensions, each a mixture of 10 normal clouds."""
    random = np.random.default_rng(1)
    cloud = random.integers(0, 80, ROWS + TEST_ROWS)
    return random.standard_normal((80, 24))[cloud] + random.standard_normal((len(cloud), 24)), cloud % 8


def rows_of(bench: Bench, name: str) -> tuple[Array, Array, int]:
    """Features, labels, and how many of the first rows are for training."""
    if maker := {"sines": sines, "clouds": clouds}.get(name):
        return *maker(), ROWS
    table = next((table for table in all_tables(bench.pmlb) if table.name == name), None)
    if table is None:
        raise Unavailable(f"{bench.pmlb} has no table {name}: set --pmlb")
    write_split(table, bench.folder / name)
    x, y, test_x, test_y = read_split(bench.folder / name)
    return np.concatenate([x, test_x]), np.concatenate([y, test_y]), len(y)


def write_part(bench: Bench, shape: Shape, part: str, path: Path) -> None:
    """Standardised, which easgd would do itself but the peer would not."""
    x, y, cut = rows_of(bench, shape.data)

    def standardised(values: Array) -> Array:
        spread = values[:cut].std(axis=0)
        return np.asarray((values - values[:cut].mean(axis=0)) / np.where(spread > 0, spread, 1), np.float32)

    rows = slice(cut) if part == "train" else slice(cut, None)
    with h5py.File(path, "w") as file:
        file["x"] = standardised(x)[rows]
        file["y"] = (np.unique(y, return_inverse=True)[1] if shape.classes else standardised(y))[rows]


def as_error(side: Side, shape: Shape) -> Side:
    """The side with its accuracy turned into an error rate, so that less is better for both tasks."""
    def read(said: Report) -> tuple[float | None, float]:
        seconds, quality = side.read(said)
        return seconds, 1 - quality if shape.classes else quality

    return replace(side, read=read)


def tuned_peers(bench: Bench, shape: Shape, files: list[Path]) -> tuple[list[Side], float]:
    """For each batch and layout, JAX's best rule if it is within the bound; and the bound."""
    def peer(replicas: int, batch: int, optimizer: str, rate: float) -> Side:
        name = f"JAX, {'replicas' if replicas > 1 else 'threads'}, batch {batch}, {optimizer} {rate}"
        return as_error(jax_side(bench, name, *files, "--hidden", shape.hidden, "--epochs", shape.epochs,
                                 "--optimizer", optimizer, "--lr", rate, "--batch", batch // replicas,
                                 "--replicas", replicas), shape)

    groups = [[peer(replicas, batch, *rule) for rule in RULES]
              for replicas, batch in product(sorted({1, bench.cores}), BATCHES)]

    def search(path: Path) -> None:
        found = {side.name: run_once(side, 1)["quality"] for group in groups for side in group}
        path.write_text(json.dumps(found, indent=1))

    grid = json.loads(bench.made(f"{shape.data}-grid-{bench.cores}.json", search).read_text())
    errors = {name: math.inf if math.isnan(error) else float(error) for name, error in grid.items()}
    bound = SLACK * min(errors.values())
    best = [min(group, key=lambda side: errors[side.name]) for group in groups]
    return [side for side in best if errors[side.name] <= bound], bound


def cases(bench: Bench) -> Iterator[Case]:
    for shape in SHAPES:
        train, test = (bench.made(f"{shape.data}-{part}.h5", partial(write_part, bench, shape, part))
                       for part in ("train", "test"))
        peers, bound = tuned_peers(bench, shape, [train, test])
        lengths: dict[str, list[Word]] = {"easgd, the same epochs": ["--epochs", shape.epochs],
                                          "easgd, its own length": []}
        network = ("--model", "mlp", "--hidden", shape.hidden)
        ours = [as_error(unvalidated_side(bench, name, train, test, *network, *length, ranks=bench.cores + 1,
                                          metric="accuracy" if shape.classes else "rmse"), shape)
                for name, length in lengths.items()]
        yield Case(f"Defaults: {shape.data} {shape.hidden}", [*ours, *peers],
                   "test error rate" if shape.classes else "test RMSE", at_most=bound)
