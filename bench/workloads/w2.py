"""W2: softmax regression on Fashion-MNIST, to a test accuracy of 0.840."""

from collections.abc import Iterator

from fashion import fashion_files
from harness import Bench, Case, Side, with_fewest_epochs
from networks import easgd_side, jax_side, unvalidated_side


def cases(bench: Bench) -> Iterator[Case]:
    files = fashion_files(bench)
    # Each peer has the fewest iterations or epochs that reach the quality.
    one_epoch = (*files, "--epochs", 1, "--lr", 0.05)
    peers = [Side("scikit-learn L-BFGS", bench.peer("softmax_sklearn.py", *files, "--iterations", 36)),
             jax_side(bench, "JAX, threads", *one_epoch, "--batch", 128),
             jax_side(bench, "JAX, replicas", *one_epoch, "--batch", 64, "--replicas", bench.cores)]
    case = Case("W2 softmax", [], "test accuracy", at_least=0.840)

    def shortest(name: str, ranks: int) -> Side:
        return with_fewest_epochs(
            case, lambda epochs: easgd_side(bench, name, *files, "--epochs", epochs, "--l2", 0, ranks=ranks))

    case.sides = [shortest("easgd", bench.cores + 1), shortest("easgd, one process", 0),
                  unvalidated_side(bench, "easgd, no options", *files, ranks=bench.cores + 1,
                                   metric="accuracy"), *peers]
    yield case
