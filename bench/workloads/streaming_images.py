"""Streaming: a convolutional network over 4 GB of images under --memory 256, beside the same from memory."""

from collections.abc import Iterator

from harness import Bench, Case
from networks import generated, streaming_sides

ROWS = 1_400_000  # of 32 x 32 x 3 bytes
LAYERS = "conv16,pool,norm,conv32,pool,norm,conv32,pool,norm"
EPOCHS = 0.2  # over three times what --memory holds


def cases(bench: Bench) -> Iterator[Case]:
    train = generated(bench, "images-train.h5", "images", "--rows", ROWS)
    test = generated(bench, "images-test.h5", "images", "--rows", 2000, "--part", 1)
    sides = streaming_sides(bench, [train], test, "--layers", LAYERS, "--epochs", EPOCHS)
    yield Case("Streaming 4 GB of images", sides, "test accuracy", margin=0.02)
