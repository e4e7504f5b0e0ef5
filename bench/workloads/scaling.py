"""W1 with a worker on every core against a single worker, at an equal batch for each."""

from collections.abc import Iterator
from dataclasses import replace

from fashion import fashion_files
from harness import Bench, Case
from networks import easgd_side


def cases(bench: Bench) -> Iterator[Case]:
    train, test = fashion_files(bench)
    for batch in (64, 128):
        work = (train, test, "--model", "mlp", "--hidden", "256,128", "--epochs", 3, "--batch", batch)
        sides = [easgd_side(bench, f"{bench.cores} workers", *work, ranks=bench.cores + 1),
                 replace(easgd_side(bench, "1 worker", *work, ranks=0), reference=True)]
        yield Case(f"Scaling at batch {batch}", sides, "test accuracy", at_least=0.880)
