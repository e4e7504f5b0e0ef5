"""Times easgd beside its peers: what a workload describes, and how it is run.

A workload is a file in workloads/ with a docstring and a function `cases(bench: Bench) -> Iterator[Case]`.
A peer is a script in peers/ that prints, as its last line, {"seconds": its work alone, "quality": figure}.
"""

import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
BUILD = CHECKOUT / "build"

# In a command, stands for the number of the run, from 1: a seed that every side shares.
RUN = "{run}"
RUNS = 5

# They hold an old OpenBLAS to kernels that it can run. A peer's own build is faster without them.
OPENBLAS_LIMITS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

Word = str | int | float | Path
Report = dict[str, Any]


class Unavailable(Exception):
    """A workload cannot run here; the message says what is missing."""


class CommandFailed(Exception):
    """A command ended with a status other than 0."""


def mpirun() -> list[str]:
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    return shlex.split(os.environ.get("MPIEXEC", "mpirun"))


def launcher(ranks: int) -> list[str]:
    """The words that start a command on that many ranks: none for 0."""
    return [*mpirun(), "--oversubscribe", "-np", str(ranks)] if ranks else []


def private_hosts(count: int, *link: str) -> list[str]:
    """The words that run a command beside node1, node2 and so on, which needs root. `link` is --rate and
    --delay, as tests/cluster/hosts takes them."""
    return [str(CHECKOUT / "tests/cluster/hosts"), "--count", str(count), *link]


def across_hosts(ranks: Sequence[int], *link: str) -> list[str]:
    """The words that start a command with that many ranks on each private host."""
    slots = ",".join(f"node{number}:{count}" for number, count in enumerate(ranks, 1))
    return [*private_hosts(len(ranks), *link), *mpirun(), "--host", slots]


@dataclass
class Side:
    """One way to do a case's work. `read` takes the JSON that the command printed last to the seconds of
    the work alone (None for the whole command) and the quality. It runs outside the timing."""

    name: str
    command: Sequence[Word]
    read: Callable[[Report], tuple[float | None, float]] = lambda said: (said["seconds"], said["quality"])
    ours: bool = False
    environment: dict[str, str] = field(default_factory=dict)
    reference: bool = False  # sets a case's margin; if ours, such as a single worker, it stands in for a peer
    one_core: bool = False
    cap: float = float("inf")  # a peer that gives up prints this as its seconds


def on_one_core(side: Side) -> Side:
    """The side with all its threads held to one core. One of ours is then compared only with such peers."""
    command: list[Word] = ["taskset", "--cpu-list", min(os.sched_getaffinity(0)), *side.command]
    return replace(side, name=f"{side.name}, one core", command=command, one_core=True)


@dataclass
class Case:
    """The same work for every side. A side counts only if its median quality is within the bounds."""

    name: str
    sides: list[Side]
    quality: str
    at_least: float = -float("inf")
    at_most: float = float("inf")
    margin: float | None = None  # sets at_least this far below the quality of the side that is the reference

    def accepts(self, quality: float) -> bool:
        return self.at_least <= quality <= self.at_most


def made(path: Path, make: Callable[[Path], object]) -> Path:
    """A file that `make` writes if it is not there yet."""
    if not path.exists():
        partial = path.with_name("partial-" + path.name)
        partial.unlink(missing_ok=True)
        make(partial)
        partial.rename(path)
    return path


@dataclass
class Bench:
    """What a workload builds its commands from."""

    program: Path
    pythons: dict[str, Path]  # "torch" has PyTorch, "ratings" the recommenders, and "peers" all the others
    folder: Path  # for inputs, which are kept between runs, and outputs
    fashion: Path
    cifar: Path
    pmlb: Path
    movielens: Path
    cores: int
    cap: float  # seconds of work after which a peer that can give up does so

    def easgd(self, *arguments: Word, ranks: int = 0) -> list[Word]:
        """With ranks=0, without mpirun. Training on every core takes cores + 1 ranks."""
        return [*launcher(ranks), self.program, *arguments, "--json"]

    def peer(self, script: str, *arguments: Word, python: str = "peers") -> list[Word]:
        if not self.pythons[python].exists():
            raise Unavailable(f"{self.pythons[python]} is missing: run bench/install-peers or set --{python}")
        return [self.pythons[python], Path(__file__).parent / "peers" / script, *arguments]

    def made(self, name: str, make: Callable[[Path], object]) -> Path:
        """An input file in the folder, which `make` writes if it is not there yet."""
        return made(self.folder / name, make)


def tree_memory(root: int) -> float:
    """MiB that a process and its descendants hold, shared pages counted once, or one's peak if more."""
    shares = peak = 0
    waiting = [root]
    while waiting:
        process = Path(f"/proc/{waiting.pop()}")
        try:
            for children in process.glob("task/*/children"):
                waiting += map(int, children.read_text().split())
            lines = ((process / "smaps_rollup").read_text() + (process / "status").read_text()).splitlines()
        except OSError:  # it has just ended
            continue
        shares += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM:"))])
    return max(shares, peak) / 1024


def last_json(printed: str) -> Report:
    said: Report = json.loads(printed[("\n" + printed).rindex("\n{"):])
    return said


def run_json(command: Sequence[Word]) -> Report:
    """What a command that is not timed printed last."""
    words = [str(word) for word in command]
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise CommandFailed(f"{shlex.join(words)}\n{done.stderr[-2000:]}")
    return last_json(done.stdout)


def run_once(side: Side, number: int, watch_memory: bool = False) -> dict[str, float]:
    command = [str(word).replace(RUN, str(number)) for word in side.command]
    environment = {key: value for key, value in os.environ.items() if side.ours or key not in OPENBLAS_LIMITS}
    memory = 0.0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors,
                              env=environment | side.environment) as process:
            while watch_memory and process.poll() is None:
                memory = max(memory, tree_memory(process.pid))
                time.sleep(0.002)
        whole = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise CommandFailed(f"{shlex.join(command)}\n{errors.read()[-2000:]}")
        printed = output.read()
    work, quality = side.read(last_json(printed))
    return {"work": whole if work is None else work, "whole": whole, "quality": quality, "memory": memory}


def with_fewest_epochs(case: Case, side_of: Callable[[int], Side]) -> Side:
    """The first side whose median quality the case accepts, or else the last that was tried."""
    for epochs in 1, 2, 3, 4, 5, 6, 8, 10, 12, 16:
        side = side_of(epochs)
        if case.accepts(statistics.median(run_once(side, seed)["quality"] for seed in range(1, RUNS + 1))):
            break
    return replace(side, name=f"{side.name}, --epochs {epochs}")


def compare(ours: Report, sides: list[Report], figure: str) -> Report | None:
    """The fastest peer's median over ours, among the sides that reach the quality. If that peer gave up, the
    true ratio is higher."""
    peers = [side for side in sides if (side["reached"] or side["over"]) and not side["ours"]
             and (side["one_core"] or not ours["one_core"])]
    if not ours["reached"] or not peers:
        return None
    fastest = min(peers, key=lambda side: float(side[figure]))
    return {"ratio": fastest[figure] / ours[figure], "peer": fastest["name"], "over": fastest["over"]}


def summarise(side: Side, runs: list[dict[str, float]], memory: float | None) -> Report:
    """Runs that gave up have no quality."""
    series = {key: [run[key] for run in runs if key != "quality" or run["work"] < side.cap]
              for key in ("work", "whole", "quality")}
    medians = {key: statistics.median(values) if values else None for key, values in series.items()}
    return {"name": side.name, "ours": side.ours and not side.reference, "reference": side.reference,
            **medians, "one_core": side.one_core, "peak_mib": memory, "runs": series,
            "over": statistics.median(series["work"]) >= side.cap}


def run_case(case: Case, runs: int, watch_memory: bool = True) -> Report:
    """An untimed round warms the caches and measures memory, which would disturb a timing. Then the sides
    take turns, so that a slow spell of the machine falls on all of them."""
    memory = [run_once(side, 1, True)["memory"] if watch_memory else None for side in case.sides]
    rounds = [[run_once(side, number) for side in case.sides] for number in range(1, runs + 1)]
    sides = [summarise(side, [turn[index] for turn in rounds], memory[index])
             for index, side in enumerate(case.sides)]
    references = [side for side in sides if side["reference"]]
    if case.margin is not None:
        case = replace(case, at_least=references[0]["quality"] - case.margin)
    for side in sides:
        side["reached"] = not side["over"] and case.accepts(side["quality"])
    peers = [side for side in sides if not side["ours"] and not side["reference"]]
    for ours in (side for side in sides if side["ours"]):
        ours["ratios"] = {figure: compare(ours, peers or references, figure) for figure in ("work", "whole")}
        if peers and references:
            ours["ratios"]["reference"] = compare(ours, references, "work")
    first = next((side["ratios"] for side in sides if side["ours"]), {"work": None, "whole": None})
    return {"name": case.name, "quality": case.quality, "sides": sides, **first}
