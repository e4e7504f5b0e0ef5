"""The Python package on Fashion-MNIST: an estimator beside MLPClassifier, and Elastic beside DDP.

The case with two hosts needs root.
"""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
from fashion import fashion_files
from harness import RUN, Bench, Case, Side, across_hosts, launcher, private_hosts, run_json
from networks import launched_by, torch_side

ACCURACY = 0.880
TOTAL_BATCH = 256  # which the replicas of every PyTorch side share out


def with_package(bench: Bench, side: Side) -> Side:
    return replace(side, ours=True,
                   environment={**side.environment, "PYTHONPATH": str(bench.program.parent / "python")})


def write_floats(source: Path, path: Path) -> None:
    with h5py.File(source) as pixels, h5py.File(path, "w") as floats:
        floats["x"], floats["y"] = pixels["x"][:].astype("float32"), pixels["y"][:]


def estimator_cases(bench: Bench) -> Iterator[Case]:
    pixels, test = fashion_files(bench)
    floats = bench.made("fashion-floats-train.h5", partial(write_floats, pixels))
    run = bench.folder / "estimator.h5"
    work = ("--hidden", "256,128", "--seed", RUN)
    for dtype, train in ("uint8", pixels), ("float32", floats):
        fit = bench.peer("estimator.py", train, test, *work, "--epochs", 3, "--replicas", bench.cores)
        command = bench.easgd("train", train, *work, "--epochs", 3, "--out", run, "--force",
                              ranks=bench.cores + 1)
        peer = bench.peer("estimator.py", train, test, *work, "--accuracy", ACCURACY, "--epochs", 20,
                          "--lr", 0.001)
        sides = [with_package(bench, Side("Classifier.fit", fit)),
                 Side("the whole of easgd train", command, ours=True, reference=True,
                      read=lambda said: (None, run_json(bench.easgd("predict", run, test))["accuracy"])),
                 Side("MLPClassifier, float32, batch 512", [*peer, "--batch", 512]),
                 Side("MLPClassifier, float64, batch 200", [*peer, "--batch", 200, "--precision", "float64"])]
        yield Case(f"Estimator on W1, {dtype}", sides, "test accuracy", at_least=ACCURACY)


def torch_cases(bench: Bench) -> Iterator[Case]:
    work = (*fashion_files(bench), "--hidden", "512,256", "--epochs", 2, "--lr", 0.1)

    def side(name: str, method: str, replicas: int = 1) -> Side:
        return torch_side(bench, name, *work, "--method", method, "--replicas", replicas,
                          "--batch", TOTAL_BATCH // replicas, script="normalised_torch.py")

    def elastic(ranks: int, *launch: str) -> Side:
        return with_package(bench, launched_by(launch, side(f"Elastic, {ranks} ranks", "elastic", ranks - 1)))

    def ddp(hosts: list[str], interface: str, *launch: str) -> Side:
        """Without a launcher, on this host."""
        one = side(f"DDP, {len(hosts)} ranks", "ddp", len(hosts))
        lines = [shlex.join(map(str, [*one.command, "--rank", rank, "--address", f"{hosts[0]}:29500"]))
                 for rank in range(len(hosts))]
        if launch:
            lines = [shlex.join(["on-host", host, line]) for host, line in zip(hosts, lines)]
        return replace(one, command=[*launch, "sh", "-c", " & ".join(lines) + " & wait"],
                       environment={**one.environment, "GLOO_SOCKET_IFNAME": interface})

    alone = replace(side("one process, one thread", "alone"), reference=True)
    yield Case("Elastic on one host", [*(elastic(n, *launcher(n)) for n in (3, 5)), alone,
                                       ddp(["127.0.0.1"] * 2, "lo")], "test accuracy", margin=0.005)
    link = ("--rate", "1gbit")
    yield Case("Elastic on two hosts at 1gbit",
               [elastic(3, *across_hosts([2, 1], *link), "-x", "PYTHONPATH"),
                elastic(5, *across_hosts([3, 2], *link), "-x", "PYTHONPATH"), alone,
                ddp(["node1", "node2"], "eth0", *private_hosts(2, *link))], "test accuracy", margin=0.005)


def cases(bench: Bench) -> Iterator[Case]:
    yield from estimator_cases(bench)
    yield from torch_cases(bench)
