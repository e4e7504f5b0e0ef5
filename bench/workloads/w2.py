"""W2: softmax regression on Fashion-MNIST, to a test accuracy of 0.840."""

from collections.abc import Iterator

from fashion import fashion_files
from harness import Bench, Case, Side
from networks import easgd_side, jax_side


def cases(bench: Bench) -> Iterator[Case]:
    files = fashion_files(bench)
    # Each peer has the fewest iterations or epochs that reach the quality; easgd chooses its own.
    one_epoch = (*files, "--epochs", 1, "--lr", 0.05)
    sides = [easgd_side(bench, "easgd, a worker a core", *files, ranks=bench.cores + 1),
             easgd_side(bench, "easgd, one process", *files, ranks=0),
             Side("scikit-learn L-BFGS", bench.peer("softmax_sklearn.py", *files, "--iterations", 36)),
             jax_side(bench, "JAX, threads", *one_epoch, "--batch", 128),
             jax_side(bench, "JAX, replicas", *one_epoch, "--batch", 64, "--replicas", bench.cores)]
    yield Case("W2 softmax", sides, "test accuracy", at_least=0.840)
