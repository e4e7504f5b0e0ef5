"""W4: dense least squares, 400,000 x 200 in float64, to a relative error of 1e-9 in x."""

from collections.abc import Iterator

from harness import Bench, Case
from systems import dense_systems, solving_case

PEERS = {"normal equations": "normal", "normal equations in blocks": "blocks",
         "SciPy LSQR": "lsqr", "NumPy lstsq": "lstsq"}
ONE_CORE_PEERS = {"normal equations": "normal"}


def cases(bench: Bench) -> Iterator[Case]:
    for name, _, system in dense_systems(bench):
        yield solving_case(bench, f"W4 {name}", system, PEERS, ONE_CORE_PEERS)
