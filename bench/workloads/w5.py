"""W5: sparse least squares, 2,000,000 x 20,000 with 10 entries a row, to a relative error of 1e-9 in x."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Bench, Case
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg
from systems import NOISE, solving_case, write_system

ROWS, COLUMNS, PER_ROW = 2_000_000, 20_000, 10
PEERS = {"SciPy LSMR in blocks": "lsmr-blocks"}
ONE_CORE_PEERS = {"SciPy LSQR": "lsqr", "SciPy LSMR": "lsmr"}


def make(noise: float, path: Path) -> None:
    random = np.random.default_rng(1)
    entries = ROWS * PER_ROW
    a = sparse.csr_matrix((random.standard_normal(entries), random.integers(0, COLUMNS, entries),
                           np.arange(0, entries + 1, PER_ROW)), shape=(ROWS, COLUMNS))
    a.sum_duplicates()
    gram = LinearOperator((COLUMNS, COLUMNS), lambda v: a.T @ (a @ v), dtype=np.float64)
    write_system(path, a, noise, lambda g: np.asarray(cg(gram, g, atol=0)[0]))


def cases(bench: Bench) -> Iterator[Case]:
    for name, noise in ("consistent", 0), ("noisy", NOISE):
        system = bench.made(f"w5-{name}.h5", partial(make, noise))
        yield solving_case(bench, f"W5 {name}", system, PEERS, ONE_CORE_PEERS)
