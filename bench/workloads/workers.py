"""The test accuracy that W1 reaches in four epochs as workers are added. The times mean little."""

from collections.abc import Iterator
from dataclasses import replace

from fashion import fashion_files
from harness import Bench, Case, Word, across_hosts
from networks import easgd_side, launched_by

LOCAL_RATES = (0.08, 0.14)


def cases(bench: Bench) -> Iterator[Case]:
    train, test = fashion_files(bench)
    work = (train, test, "--model", "mlp", "--hidden", "256,128", "--epochs", 4)
    free = [replace(easgd_side(bench, "1 worker", *work, ranks=0), reference=True),
            *(easgd_side(bench, f"{workers} workers", *work, ranks=workers + 1) for workers in (2, 32)),
            launched_by(across_hosts([5] + 7 * [4]), easgd_side(bench, "8 hosts of 4", *work, ranks=0))]
    yield Case("Accuracy, by default", free, "test accuracy")
    for workers in (1, 4, 8, 16, 32):
        ways: dict[str, tuple[Word, ...]] = {"default, deterministic": ("--deterministic",)}
        if workers > 1:
            ways["default, running free"] = ()
            ways["pulled center, deterministic"] = ("--deterministic", "--center", "pull")
        if workers == 32:
            local = ("--deterministic", "--method", "local")
            ways |= {f"local SGD, lr {rate}": (*local, "--lr", rate) for rate in LOCAL_RATES}
        sides = [easgd_side(bench, name, *work, *flags, ranks=workers + 1) for name, flags in ways.items()]
        yield Case(f"Accuracy, workers: {workers}", sides, "test accuracy")
