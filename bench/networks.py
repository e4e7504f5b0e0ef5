"""The sides that train a network, for the workloads that compare them."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import RUN, Bench, Report, Side, Word, run_json


def jax_side(bench: Bench, name: str, *arguments: Word) -> Side:
    """With its cache of compiled programs, which the untimed round fills."""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(bench.folder / "jax-cache"),
             "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    return Side(name, bench.peer("mlp_jax.py", *arguments, "--seed", RUN), environment=cache)


def torch_side(bench: Bench, name: str, *arguments: Word, script: str = "mlp_torch.py") -> Side:
    """Replicas have one thread each. malloc keeps what a step frees, or the next would fault it in again."""
    environment = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
    if "--replicas" in arguments:
        environment["OMP_NUM_THREADS"] = "1"
    return Side(name, bench.peer(script, *arguments, "--seed", RUN, python="torch"), environment=environment)


def has_bfloat16() -> bool:
    """Without these instructions a peer emulates it, many times slower than float32."""
    return bool({"avx512_bf16", "amx_bf16", "bf16"} & set(Path("/proc/cpuinfo").read_text().split()))


def replica_sides(bench: Bench, recipes: dict[str, str], *work: Word) -> list[Side]:
    """Dense networks with a replica on each core. A recipe's name starts with JAX or PyTorch."""
    sides = []
    for name, recipe in recipes.items():
        arguments = (*work, *recipe.split(), "--replicas", bench.cores)
        if "bfloat16" not in recipe or has_bfloat16():
            sides.append(jax_side(bench, name, *arguments) if name.startswith("JAX")
                         else torch_side(bench, name, *arguments))
    return sides


def cnn_side(bench: Bench, name: str, train: Path, test: Path, layers: str, recipe: str) -> Side:
    """PyTorch with a replica on each core, in the quickest precision."""
    precision = "bfloat16" if has_bfloat16() else "float32"
    return torch_side(bench, f"{name}, {precision}", train, test, "--layers", layers, *recipe.split(),
                      "--precision", precision, "--replicas", bench.cores, script="cnn_torch.py")


def generated(bench: Bench, name: str, *arguments: Word) -> Path:
    """An input that `easgd generate` makes."""
    return bench.made(name, lambda path: run_json(bench.easgd("generate", *arguments, "--out", path)))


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


def streaming_sides(bench: Bench, shards: Sequence[Path], test: Path, *arguments: Word) -> list[Side]:
    """Under a cap on memory, and as the reference without one."""
    def side(name: str, *cap: Word) -> Side:
        return easgd_side(bench, name, shards[0], test, *shards[1:], *arguments, *cap, ranks=bench.cores + 1)

    return [side("easgd, --memory 256", "--memory", 256), replace(side("easgd, in memory"), reference=True)]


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
