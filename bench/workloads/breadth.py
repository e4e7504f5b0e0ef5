"""The cost of a step beyond W1's shapes: odd widths, wide and deep, any batch, every optimizer, float64 and
regression. 11 of the 16 are on Fashion-MNIST. Every side is given the same optimizer, rate and batch, so this
says nothing about defaults. The bounds on quality only catch a failed run: compare the figures themselves."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from fashion import fashion_files
from harness import Bench, Case
from networks import easgd_side, jax_side, torch_side


class Shape(NamedTuple):
    data: str
    hidden: str
    bound: float  # the least accuracy, or the most error
    batch: int = 64  # for each core
    optimizer: str = "nesterov"
    rate: float = 0.05
    precision: str = "float32"


SHAPES = [
    Shape("classes", "37", 0.8),
    Shape("classes", "37", 0.8, batch=1, rate=0.001),
    Shape("classes", "250,250", 0.8),
    Shape("classes", "64,64,64,64,64,64,64,64", 0.8, rate=0.02),
    Shape("regression", "100,50", 0.18, optimizer="adam", rate=0.003),
    Shape("fashion", "1024,1024", 0.85),
    Shape("fashion", "200", 0.84, batch=1, rate=0.001),
    Shape("fashion", "200", 0.84, batch=8, rate=0.008),
    Shape("fashion", "200", 0.75, batch=1024),
    Shape("fashion", "200", 0.84, precision="float64"),
    Shape("fashion", "200", 0.82, optimizer="sgd", rate=0.2),
    Shape("fashion", "200", 0.84, optimizer="momentum"),
    Shape("fashion", "200", 0.84, optimizer="adam", rate=0.003),
    Shape("fashion", "200", 0.84, optimizer="adamw", rate=0.003),
    Shape("fashion", "200", 0.83, optimizer="rmsprop", rate=0.002),
    Shape("fashion", "200", 0.83, optimizer="adagrad", rate=0.02),
]


def write_table(kind: str, rows: int, path: Path) -> None:
    """100 normal features with no zeros to skip, labelled by a small random network."""
    teacher, random = np.random.default_rng(0), np.random.default_rng(rows)
    x = random.standard_normal((rows, 100), np.float32)
    scores = np.tanh(x @ teacher.standard_normal((100, 12)) / 10) @ teacher.standard_normal((12, 5))
    with h5py.File(path, "w") as file:
        file["x"] = x
        file["y"] = scores.argmax(axis=1) if kind == "classes" else scores[:, 0] / 2


def files_of(bench: Bench, kind: str) -> tuple[Path, Path]:
    if kind == "fashion":
        return fashion_files(bench)
    return (bench.made(f"{kind}-train.h5", partial(write_table, kind, 300_000)),
            bench.made(f"{kind}-test.h5", partial(write_table, kind, 10_000)))


def cases(bench: Bench) -> Iterator[Case]:
    for shape in SHAPES:
        work = (*files_of(bench, shape.data), "--hidden", shape.hidden, "--epochs", 1, "--lr", shape.rate,
                "--optimizer", shape.optimizer, "--precision", shape.precision)
        each, together = (*work, "--batch", shape.batch), (*work, "--batch", shape.batch * bench.cores)
        sides = [easgd_side(bench, "easgd", *each, "--model", "mlp", ranks=bench.cores + 1),
                 jax_side(bench, "JAX, threads", *together),
                 jax_side(bench, "JAX, replicas", *each, "--replicas", bench.cores,
                          "--period", 2 if shape.batch > 256 else 16)]
        if shape.batch >= 64:  # below that, PyTorch spends minutes in its interpreter
            sides.append(torch_side(bench, "PyTorch, replicas", *each, "--replicas", bench.cores,
                                    "--period", 2 if shape.batch > 256 else 16))
        name = f"{shape.data} {shape.hidden}, batch {shape.batch}, {shape.optimizer}, {shape.precision}"
        if shape.data == "regression":
            yield Case(f"Breadth: {name}", sides, "test RMSE", at_most=shape.bound)
        else:
            yield Case(f"Breadth: {name}", sides, "test accuracy", at_least=shape.bound)
