"""W11: six epochs on Fashion-MNIST with a worker on each of two hosts, to nearly one worker's test accuracy.

The hosts are those of tests/cluster/hosts, so this needs root. Every side is held to the same two cores.
"""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from fashion import fashion_files
from harness import RUN, Bench, Case, Side, Unavailable, Word, across_hosts, private_hosts
from networks import easgd_side, launched_by


class Recipe(NamedTuple):
    method: str
    epochs: int
    batch: int  # of each replica
    lr: float
    period: int = 1


# The accuracy that may be lost at each rate.
MARGINS = {"1gbit": 0.005, "100mbit": 0.01}

# The peers take only the epochs that they need for that accuracy, and so does one side of ours.
FEWEST_EPOCHS = {"1gbit": 5, "100mbit": 4}

# For each network and rate, the quickest recipes tried that reach the accuracy, or else the most accurate.
RECIPES = {
    ("1024,512", "1gbit"): [Recipe("local", 5, 128, 0.14, 32), Recipe("ddp-fp16", 5, 256, 0.1)],
    ("1024,512", "100mbit"): [Recipe("local", 4, 128, 0.1, 117), Recipe("ddp-powersgd", 5, 256, 0.1)],
    ("512,512,512", "1gbit"): [Recipe("local", 5, 128, 0.08, 32), Recipe("ddp-fp16", 5, 256, 0.1)],
    ("512,512,512", "100mbit"): [Recipe("local", 4, 128, 0.08, 156), Recipe("ddp-powersgd", 5, 256, 0.1)],
}
CASES = [("1024,512", "1gbit", 0), ("1024,512", "100mbit", 0), ("1024,512", "1gbit", 20),
         ("1024,512", "100mbit", 20), ("512,512,512", "1gbit", 0), ("512,512,512", "100mbit", 0)]


def gloo_side(bench: Bench, recipe: Recipe, cores: list[int], link: list[str], *work: Word) -> Side:
    """A replica on each host, with one thread on a core of its own."""
    settings = [word for key, value in recipe._asdict().items() for word in (f"--{key}", value)]
    peer = bench.peer("mlp_gloo.py", *work, *settings, "--replicas", 2, "--address", "node1:29500",
                      "--cap", bench.cap, "--seed", RUN, python="torch")
    first, second = (shlex.join(["on-host", f"node{rank + 1}", shlex.join(map(str, (
        "taskset", "--cpu-list", core, *peer, "--rank", rank)))]) for rank, core in enumerate(cores))
    return Side(f"PyTorch, {recipe.method}", [*private_hosts(2, *link), "sh", "-c", f"{second} & {first}"],
                environment={"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "eth0"}, cap=bench.cap)


def cases(bench: Bench) -> Iterator[Case]:
    train, test = fashion_files(bench)
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise Unavailable("it needs two cores")
    for hidden, rate, delay in CASES:
        link = ["--rate", rate, *(["--delay", str(delay)] if delay else [])]
        work = (train, test, "--hidden", hidden)
        alone = easgd_side(bench, "1 worker", *work, "--model", "mlp", "--epochs", 6, ranks=0)
        shorter = easgd_side(bench, "", *work, "--model", "mlp", "--epochs", FEWEST_EPOCHS[rate], ranks=0)
        sides = [replace(alone, reference=True),
                 replace(launched_by(across_hosts([2, 1], *link), alone), name="easgd, 2 hosts"),
                 replace(launched_by(across_hosts([2, 1], *link), shorter),
                         name=f"easgd, 2 hosts, {FEWEST_EPOCHS[rate]} epochs"),
                 *(gloo_side(bench, recipe, cores, link, *work) for recipe in RECIPES[hidden, rate])]
        pinned = [launched_by(["taskset", "--cpu-list", ",".join(map(str, cores))], side) for side in sides]
        yield Case(f"W11 network {hidden} at {rate}, delay {delay} ms", pinned, "test accuracy",
                   margin=MARGINS[rate])
