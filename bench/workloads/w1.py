"""W1: three epochs of a ReLU network on Fashion-MNIST, to a test accuracy of 0.880."""

from collections.abc import Iterator

from fashion import fashion_files
from harness import Bench, Case
from networks import easgd_side, has_bfloat16, jax_side, torch_side

# For each network, the peers' batch and Nesterov rate: as one process, then as a replica on each core.
# A larger batch is faster, so these are the largest tried that reach the accuracy on two cores.
SETTINGS = {
    "256,128": ((384, 0.13), (192, 0.14)),
    "512": ((512, 0.15), (192, 0.14)),
    "300,100": ((384, 0.13), (192, 0.14)),
    "128,128,128": ((256, 0.1), (128, 0.12)),
}


def cases(bench: Bench) -> Iterator[Case]:
    train, test = fashion_files(bench)
    for hidden, (alone, each) in SETTINGS.items():
        work = (train, test, "--hidden", hidden, "--epochs", 3)
        threads = (*work, "--batch", alone[0], "--lr", alone[1])
        replicas = (*work, "--batch", each[0], "--lr", each[1], "--replicas", bench.cores)
        sides = [easgd_side(bench, "easgd", *work, "--model", "mlp", ranks=bench.cores + 1),
                 jax_side(bench, "JAX, threads", *threads),
                 jax_side(bench, "JAX, replicas", *replicas),
                 torch_side(bench, "PyTorch, threads", *threads),
                 torch_side(bench, "PyTorch, replicas", *replicas)]
        if has_bfloat16():
            sides.append(torch_side(bench, "PyTorch, replicas, bfloat16", *replicas, "--precision=bfloat16"))
        yield Case(f"W1 network {hidden}", sides, "test accuracy", at_least=0.880)
