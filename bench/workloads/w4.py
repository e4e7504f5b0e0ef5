"""W4: dense least squares, 400,000 x 200 in float64, to a relative error of 1e-9 in x."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Bench, Case
from systems import NOISE, solving_case, write_system

ROWS, COLUMNS = 400_000, 200
PEERS = {"normal equations": "normal", "normal equations in blocks": "blocks",
         "SciPy LSQR": "lsqr", "NumPy lstsq": "lstsq"}
ONE_CORE_PEERS = {"normal equations": "normal"}


def make(noise: float, condition: float, path: Path) -> None:
    """The singular values fall evenly in logarithm, under a rotation that no scaling of columns undoes."""
    random = np.random.default_rng(1)
    a = random.standard_normal((ROWS, COLUMNS))
    if condition > 1:
        rotation = np.linalg.qr(random.standard_normal((COLUMNS, COLUMNS)))[0]
        a = a @ (np.geomspace(1, 1 / condition, COLUMNS)[:, None] * rotation)
    write_system(path, a, noise, partial(np.linalg.solve, a.T @ a))


def cases(bench: Bench) -> Iterator[Case]:
    for name, noise, condition in ("consistent", 0, 1), ("noisy", NOISE, 1), ("condition 1e4", NOISE, 1e4):
        system = bench.made(f"w4-{name.replace(' ', '-')}.h5", partial(make, noise, condition))
        yield solving_case(bench, f"W4 {name}", system, PEERS, ONE_CORE_PEERS)
