"""W9: a surrogate of a simulation with 8 inputs and 64 outputs, by three GELU layers of 256, to a test RMSE
of 2e-3. Then `--model mlp` with no other option, to 3e-3, and in a longer run, to 5e-4."""

from collections.abc import Iterator

from harness import Bench, Case, Word
from networks import easgd_side, generated, replica_sides, unvalidated_side

HIDDEN = "256,256,256"
EPOCHS = 4.8
LONG_EPOCHS = 120
RECIPES = {
    "JAX, Adam": "--optimizer adam --beta2 0.95 --lr 0.01 --batch 128 --epochs 18",
    "PyTorch, Adam": "--optimizer adam --beta2 0.95 --lr 0.01 --batch 128 --epochs 18",
}


def cases(bench: Bench) -> Iterator[Case]:
    files = (generated(bench, "surrogate-train.h5", "surrogate", "--rows", 100_000),
             generated(bench, "surrogate-test.h5", "surrogate", "--rows", 10_000, "--part", 1))
    ranks = bench.cores + 1
    ours = easgd_side(bench, "easgd", *files, "--hidden", HIDDEN, "--epochs", EPOCHS, ranks=ranks)
    peers = replica_sides(bench, RECIPES, *files, "--hidden", HIDDEN, "--activation", "gelu")
    yield Case("W9 surrogate", [ours, *peers], "test RMSE", at_most=2e-3)

    lengths: list[tuple[str, list[Word], float]] = [("no options", [], 3e-3),
                                                    ("a longer run", ["--epochs", LONG_EPOCHS], 5e-4)]
    for name, length, bound in lengths:
        ours = unvalidated_side(bench, "easgd", *files, "--model", "mlp", *length, ranks=ranks, metric="rmse")
        yield Case(f"W9 {name}", [ours], "test RMSE", at_most=bound)
