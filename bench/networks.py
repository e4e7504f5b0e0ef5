"""The sides that train a network, for the workloads that compare them."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import RUN, Bench, Report, Side, Word


def jax_side(bench: Bench, name: str, *arguments: Word) -> Side:
    """With its cache of compiled programs, which the untimed round fills."""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(bench.folder / "jax-cache"),
             "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    return Side(name, bench.peer("mlp_jax.py", *arguments, "--seed", RUN), environment=cache)


def torch_side(bench: Bench, name: str, *arguments: Word) -> Side:
    return Side(name, bench.peer("mlp_torch.py", *arguments, "--seed", RUN, python="torch"))


def work_seconds(said: Report) -> float:
    """Choosing a penalty or a length is work too."""
    return float(said["train_seconds"] + said.get("tuning_seconds", 0))


def read_run(said: Report) -> tuple[float, float]:
    """Accuracy, or for regression the root mean squared error."""
    accuracy = said.get("validation_accuracy")
    return work_seconds(said), said["validation_rmse"] if accuracy is None else accuracy


def easgd_side(bench: Bench, name: str, train: Path, test: Path, *arguments: Word, ranks: int) -> Side:
    command = bench.easgd("train", train, "--validate", test, *arguments, "--seed", RUN,
                          "--out", bench.folder / "network.h5", "--force", ranks=ranks)
    return Side(name, command, read_run, ours=True)


def launched_by(words: Sequence[Word], side: Side) -> Side:
    return replace(side, command=[*words, *side.command])


def unvalidated_side(bench: Bench, name: str, train: Path, test: Path, *arguments: Word, ranks: int,
                     metric: str) -> Side:
    """Trains, then scores with `predict`. A run that chooses its own penalty or length must not see the test
    rows, as it would through --validate."""
    run, report = bench.folder / "unvalidated.h5", bench.folder / "unvalidated.json"
    training, scoring = (shlex.join(map(str, command)) for command in (
        bench.easgd("train", train, *arguments, "--seed", RUN, "--out", run, "--force", ranks=ranks),
        bench.easgd("predict", run, test)))
    return Side(name, ["sh", "-c", f"{training} > {shlex.quote(str(report))} && {scoring}"],
                lambda said: (work_seconds(json.loads(report.read_text())), said[metric]), ours=True)
