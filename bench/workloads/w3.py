"""W3: sparse logistic regression, 500,000 rows of 2^20 features, to within 1% of the optimum's test loss."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import RUN, Bench, Case, Report, Side, Word, run_once

L2 = ("--l2", 2e-6)


def generated(bench: Bench, name: str, rows: int, part: int) -> Path:
    def make(path: Path) -> None:
        command = bench.easgd("generate", "sparse", "--rows", rows, "--part", part, "--out", path, "--quiet")
        subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=True)

    return bench.made(name, make)


def read_run(said: Report) -> tuple[float, float]:
    return said["train_seconds"], said["validation_loss"]


def cases(bench: Bench) -> Iterator[Case]:
    train, test = generated(bench, "w3-train.h5", 500_000, 0), generated(bench, "w3-test.h5", 50_000, 1)

    def ours(name: str, ranks: int) -> Side:
        command = bench.easgd("train", train, "--validate", test, "--scale", "none", *L2, "--seed", RUN,
                              "--out", bench.folder / "w3-run.h5", "--force", ranks=ranks)
        return Side(name, command, read_run, ours=True)

    def peer(name: str, method: str, *options: Word) -> Side:
        return Side(name, bench.peer("sparse_logistic.py", method, train, test, *L2, *options, "--seed", RUN))

    optimum = bench.made("w3-optimum.txt",
                         lambda path: path.write_text(str(run_once(peer("", "liblinear"), 1)["quality"])))
    # Each peer has the fewest passes that reach the quality.
    sides = [ours("easgd, a worker a core", bench.cores + 1), ours("easgd, one process", 0),
             peer("scikit-learn SGD", "sgd", "--epochs", 3),
             peer("LIBLINEAR dual", "liblinear", "--epochs", 2),
             peer("Vowpal Wabbit", "wabbit", "--epochs", 1, "--lr", 0.5)]
    yield Case("W3 sparse logistic", sides, "test log-loss", at_most=1.01 * float(optimum.read_text()))
