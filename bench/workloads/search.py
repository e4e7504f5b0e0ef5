"""The default rate search on Fashion-MNIST softmax, with two ranks against one."""

from collections.abc import Iterator

from fashion import fashion_files
from harness import Bench, Case, Side


def cases(bench: Bench) -> Iterator[Case]:
    train, test = fashion_files(bench)
    work = (train, "--validate", test, "--model", "softmax", "--out", bench.folder / "search.h5", "--force")
    sides = [Side(name, bench.easgd("search", *work, ranks=ranks),
                  lambda said: (said["search_seconds"], said["best_loss"]), ours=True, reference=ranks == 1)
             for name, ranks in [("2 ranks", 2), ("1 rank", 1)]]
    yield Case("Rate search", sides, "test loss", at_most=0.45)
