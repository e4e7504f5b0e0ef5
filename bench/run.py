#!/usr/bin/env python3
"""Runs workloads beside their peers, interleaved, and prints medians and ratios."""

import argparse
import importlib
import json
import os
import platform
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from harness import BUILD, RUNS, Bench, CommandFailed, Report, Unavailable, run_case

HERE = Path(__file__).resolve().parent
WORKLOADS = sorted(path.stem for path in (HERE / "workloads").glob("[!_]*.py"))


def add_place(parser: argparse.ArgumentParser, flag: str, variable: str, usual: Path, meaning: str) -> None:
    parser.add_argument(flag, type=Path, default=os.environ.get(variable, usual), metavar="PATH",
                        help=f"{meaning} (default: ${variable}, or {usual})")


def add_programs(parser: argparse.ArgumentParser) -> None:
    add_place(parser, "--easgd", "EASGD", BUILD / "easgd", "the program")
    add_place(parser, "--torch", "EASGD_TORCH_PYTHON", BUILD / "torch/bin/python", "Python with PyTorch")


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    place = partial(add_place, parser)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)} (default: w1 to w6)")
    parser.add_argument("--runs", type=int, default=RUNS, help=f"timed runs of each side (default: {RUNS})")
    parser.add_argument("--case", default="", metavar="TEXT", help="only cases whose name holds this")
    parser.add_argument("--peer", default="", metavar="TEXT", help="only peers whose name holds this")
    parser.add_argument("--cap", type=float, default=20, metavar="SECONDS",
                        help="of training, after which a peer on Gloo gives up (default: 20)")
    parser.add_argument("--no-memory", action="store_true", help="skip the untimed first round")
    add_programs(parser)
    place("--peers", "EASGD_PEERS_PYTHON", BUILD / "peers/bin/python", "Python with every peer but PyTorch")
    place("--ratings", "EASGD_RATINGS_PYTHON", BUILD / "ratings/bin/python", "Python with Surprise, beside R")
    place("--movielens", "EASGD_MOVIELENS", BUILD / "ml-100k", "MovieLens-100k's folder")
    place("--fashion", "EASGD_FASHION", Path("/usr/share/datasets/fashion-mnist"), "Fashion-MNIST as IDX")
    place("--cifar", "EASGD_CIFAR", BUILD / "CIFAR-10-images", "CIFAR-10 as folders of JPEGs")
    place("--pmlb", "EASGD_PMLB", BUILD / "pmlb/datasets", "PMLB's datasets folder")
    place("--folder", "EASGD_BENCH_FOLDER", BUILD / "bench", "where inputs are made and kept")
    parser.add_argument("--out", type=Path, metavar="PATH",
                        help="JSON results, whose other cases stay (default: results.json in the folder)")
    options = parser.parse_args()
    for name in set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload '{name}'; choose from {', '.join(WORKLOADS)}")
    if not options.cap > 0:
        parser.error("--cap must be above 0")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not options.easgd.exists():
        parser.error(f"{options.easgd} is missing: build it, or set --easgd")
    return options


def describe_machine(bench: Bench) -> Report:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
    version = subprocess.run([bench.program, "--version"], capture_output=True, text=True, check=True).stdout
    return {"processor": names[0] if names else platform.machine(), "cores": bench.cores,
            "easgd": version.strip(), "date": time.strftime("%Y-%m-%d")}


def print_case(result: Report) -> None:
    width = max(len(side["name"]) for side in result["sides"])
    print(f"\n{result['name']}")
    print(f"  {'':{width}}  {'work, s':>9} {'whole, s':>9} {'peak, MiB':>10}  {result['quality']}")
    for side in result["sides"]:
        if side["over"]:
            print(f"  {side['name']:{width}}  over {side['work']:g} s")
            continue
        memory = "-" if side["peak_mib"] is None else f"{side['peak_mib']:.0f}"
        print(f"  {side['name']:{width}}  {side['work']:9.3f} {side['whole']:9.3f} {memory:>10}  "
              f"{side['quality']:.4g}{'' if side['reached'] else ' (falls short)'}")
    for side in (side for side in result["sides"] if side["ours"]):
        for figure in ("reference", "work", "whole"):
            label = "whole command" if figure == "whole" else "work alone"
            if compared := side["ratios"].get(figure):
                ratio = f"{'over ' if compared['over'] else ''}{compared['ratio']:.2f}x"
                print(f"  {side['name']}; {label}: {ratio} {compared['peer']}")
    sys.stdout.flush()


def save(result: Report, path: Path) -> None:
    cases = {case["name"]: case for case in json.loads(path.read_text())["cases"]} if path.exists() else {}
    cases[result["name"]] = result
    unfinished = path.with_name(path.name + ".partial")
    unfinished.write_text(json.dumps({"cases": list(cases.values())}, indent=1) + "\n")
    unfinished.replace(path)


def main() -> int:
    options = read_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(program=options.easgd.absolute(),
                  pythons={"peers": options.peers.absolute(), "torch": options.torch.absolute(),
                           "ratings": options.ratings.absolute()},
                  folder=options.folder.absolute(), fashion=options.fashion, cifar=options.cifar,
                  pmlb=options.pmlb, movielens=options.movielens,
                  cores=len(os.sched_getaffinity(0)), cap=options.cap)
    machine = describe_machine(bench)
    print(f"{machine['processor']}, {bench.cores} cores; medians of {options.runs} runs")
    status = 0
    for name in options.workloads or [f"w{number}" for number in range(1, 7)]:
        try:
            for case in importlib.import_module(f"workloads.{name}").cases(bench):
                if options.case not in case.name:
                    continue
                case.sides = [side for side in case.sides
                              if side.ours or side.reference or options.peer in side.name]
                result = {"workload": name, **run_case(case, options.runs, not options.no_memory), **machine}
                print_case(result)
                save(result, options.out or bench.folder / "results.json")
                status |= not all(side["reached"] for side in result["sides"] if side["ours"])
        except (Unavailable, CommandFailed) as problem:
            print(f"\n{name} did not finish: {problem}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
