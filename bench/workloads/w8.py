"""W8: CIFAR-10 with the network that `--model cnn` chooses, to a test accuracy of 0.850."""

from collections.abc import Iterator
from pathlib import Path

from cifar import cifar_files
from harness import Bench, Case, run_json
from networks import cnn_side, unvalidated_side

EPOCHS = 6.5
RECIPES = {
    "PyTorch, Muon": "--epochs 6.5 --optimizer muon --lr 0.01 --batch 64 --augment flip,shift "
                     "--label-smoothing 0.1",
}


def chosen_layers(bench: Bench, train: Path) -> str:
    run = bench.folder / "chosen.h5"
    run_json(bench.easgd("train", train, "--model", "cnn", "--steps", 1, "--augment", "none", "--lr", 0.001,
                         "--out", run, "--force"))
    return str(run_json(bench.easgd("show", run))["settings"]["layers"])


def cases(bench: Bench) -> Iterator[Case]:
    train, test = cifar_files(bench.cifar, bench.folder)
    layers = chosen_layers(bench, train)
    ours = unvalidated_side(bench, "easgd", train, test, "--model", "cnn", "--epochs", EPOCHS,
                            ranks=bench.cores + 1, metric="accuracy")
    peers = [cnn_side(bench, name, train, test, layers, recipe) for name, recipe in RECIPES.items()]
    yield Case("W8 CIFAR-10", [ours, *peers], "test accuracy", at_least=0.850)
