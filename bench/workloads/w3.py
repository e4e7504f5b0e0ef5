"""W3: sparse logistic regression, 500,000 rows of 2^20 features, to within 1% of the optimum's test loss."""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import RUN, Bench, Case, Report, Side, Word, on_one_core, run_once, with_fewest_epochs
from networks import unvalidated_side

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

    def given_epochs(ranks: int, epochs: int) -> Side:
        command = bench.easgd("train", train, "--validate", test, "--scale", "none", *L2, "--epochs", epochs,
                              "--seed", RUN, "--out", bench.folder / "w3-run.h5", "--force", ranks=ranks)
        return Side("easgd", command, read_run, ours=True)

    def given_nothing(ranks: int) -> Side:
        return unvalidated_side(bench, "easgd, no options", train, test, ranks=ranks, metric="loss")

    def peer(name: str, method: str, *options: Word) -> Side:
        return Side(name, bench.peer("sparse_logistic.py", method, train, test, *L2, *options, "--seed", RUN))

    optimum = bench.made("w3-optimum.txt",
                         lambda path: path.write_text(str(run_once(peer("", "liblinear"), 1)["quality"])))
    case = Case("W3 sparse logistic", [], "test log-loss", at_most=1.01 * float(optimum.read_text()))
    # Each peer has the fewest passes that reach the quality. SGD saves one with half the penalty, which
    # also sets its steps.
    sgd = ("sgd", "--epochs", 2, "--l2", 1e-6)
    wabbit = peer("Vowpal Wabbit", "wabbit", "--epochs", 1, "--lr", 0.5)  # parses on a second thread
    case.sides = [with_fewest_epochs(case, partial(given_epochs, bench.cores + 1)),
                  on_one_core(with_fewest_epochs(case, partial(given_epochs, 0))),
                  given_nothing(bench.cores + 1), on_one_core(given_nothing(0)),
                  peer("scikit-learn SGD, replicas", *sgd, "--replicas", bench.cores),
                  wabbit, on_one_core(wabbit),
                  on_one_core(peer("scikit-learn SGD", *sgd)),
                  on_one_core(peer("LIBLINEAR dual", "liblinear", "--epochs", 2))]
    yield case
