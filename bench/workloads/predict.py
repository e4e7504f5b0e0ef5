"""One row and 10,000 rows through W9's network, from C on one thread, beside onnxruntime's C interface. The
work is the seconds for 10,000 rows, in calls of either size. Every side should show the same mean square."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import Bench, Case, Report, Side, Unavailable, run_json
from networks import generated

PEERS = Path(__file__).resolve().parents[1] / "peers"
INPUTS, OUTPUTS, ROWS = 8, 64, 10_000


def compile_peer(bench: Bench, path: Path) -> None:
    prefix = bench.pythons["peers"].parents[1]
    header = next((prefix / "include/onnxruntime").rglob("onnxruntime_c_api.h"), None)
    if not header:
        raise Unavailable(f"{prefix} lacks onnxruntime-cpp: run bench/install-peers")
    subprocess.run(["cc", "-O2", PEERS / "predict_onnxruntime.c", f"-I{header.parent}", f"-L{prefix}/lib",
                    f"-Wl,-rpath,{prefix}/lib", "-lonnxruntime", "-o", path], check=True)


def export(bench: Bench, run: Path, words: list[str], path: Path) -> None:
    subprocess.run(list(map(str, bench.peer("export_onnx.py", run, path, *words))), check=True,
                   env={"PYTHONPATH": str(bench.program.with_name("python")), **os.environ})


def for_all_rows(rows: int, said: Report) -> tuple[float, float]:
    return said["seconds"] * ROWS / rows, said["quality"]


def cases(bench: Bench) -> Iterator[Case]:
    peer = bench.made("predict_onnxruntime", partial(compile_peer, bench))
    data = generated(bench, "surrogate-test.h5", "surrogate", "--rows", 10_000, "--part", 1)
    run = bench.made("w9-network.h5", lambda path: run_json(bench.easgd(
        "train", data, "--hidden", "256,256,256", "--activation", "gelu", "--epochs", 2, "--out", path)))
    graphs = {"onnxruntime": bench.made("w9-network.onnx", partial(export, bench, run, [])),
              "onnxruntime, FastGelu": bench.made("w9-fused.onnx", partial(export, bench, run, ["fused"]))}
    for rows in 1, ROWS:
        read = partial(for_all_rows, rows)
        ours = Side("easgd", [bench.program.with_name("predict_easgd"), run, rows], read, ours=True)
        peers = [Side(name, [peer, graph, rows, INPUTS, OUTPUTS], read) for name, graph in graphs.items()]
        yield Case(f"Predicting W9: {rows} row{'s' * (rows > 1)}", [ours, *peers], "mean square")
