"""W4 with twenty right-hand sides, beside easgd with one: a ratio of 1/3 means three times as long."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from harness import Bench, Case, Side
from systems import dense_systems, solution_reader, write_system

SIDES = 20


def make(single: Path, noise: float, path: Path) -> None:
    with h5py.File(single) as file:
        a = file["x"][:]
    write_system(path, a, noise, partial(np.linalg.solve, a.T @ a), (SIDES,))


def cases(bench: Bench) -> Iterator[Case]:
    out = bench.folder / "solve.h5"
    for name, noise, single in dense_systems(bench):
        several = bench.made(f"{single.stem}-{SIDES}.h5", partial(make, single, noise))
        sides = [Side(label, bench.easgd("solve", path, "--out", out, "--force", ranks=bench.cores),
                      solution_reader(out, path), ours=True, reference=path == single)
                 for label, path in ((f"easgd, {SIDES} sides", several), ("easgd, one side", single))]
        yield Case(f"W4 {name}, {SIDES} right-hand sides", sides, "error of x", at_most=1e-9)
