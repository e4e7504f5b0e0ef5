#!/usr/bin/env python3
"""Redoes the experiments of docs/experiments.md: draws their figures and prints their tables.

    examples/experiments.py --out results [a] [b] [c] [d] [e --cifar FOLDER]

Runs that are finished in the folder are kept, so an interrupted set goes on where it stopped. It needs only
easgd, mpirun and gnuplot; c and d need Fashion-MNIST too, and e the two files that bench/cifar.py writes.
EASGD and MPIEXEC name other programs to use.
"""

import argparse
import csv
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
PROGRAM = os.environ.get("EASGD", "easgd")
EASGD = os.path.abspath(PROGRAM) if os.sep in PROGRAM else PROGRAM  # the work is done in another folder
MPIEXEC = shlex.split(os.environ.get("MPIEXEC", "mpirun"))
NOT_CONVERGED = 3

Summary = dict[str, Any]


def output(*arguments: object, ranks: int = 1) -> str:
    launcher = [*MPIEXEC, "--oversubscribe", "-np", str(ranks)] if ranks > 1 else []
    done = subprocess.run([*launcher, EASGD, *map(str, arguments), "--quiet"], capture_output=True, text=True)
    if done.returncode not in (0, NOT_CONVERGED):
        sys.exit(done.stderr)
    return done.stdout


def show(path: str) -> Summary:
    summary: Summary = json.loads(output("show", path, "--json"))
    return summary


def run(path: str, *arguments: object, ranks: int = 1) -> Summary:
    """The summary of the run at `path`, which is made unless it is there and has ended."""
    if not Path(path).exists() or show(path)["status"] not in ("finished", "diverged"):
        output(*arguments, "--out", path, "--force", ranks=ranks)
    return show(path)


def table(path: str, series: str) -> list[dict[str, str]]:
    return list(csv.DictReader(output("show", path, "--csv", series).splitlines()))


def plot(name: str, runs: list[tuple[str, str]], *options: object) -> None:
    """Draws runs, each given as its label and its path."""
    labels = [word for label, _ in runs for word in ("--label", label)]
    output("plot", *(path for _, path in runs), *labels, *options, "--out", name, "--force")


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def fashion(folder: Path) -> list[str]:
    """The arguments that name Fashion-MNIST, which is imported on first use."""
    for prefix, path in [("train", "fashion-train.h5"), ("t10k", "fashion-test.h5")]:
        if not Path(path).exists():
            output("import", folder / f"{prefix}-images-idx3-ubyte.gz", "--out", path)
    return ["fashion-train.h5", "--validate", "fashion-test.h5"]


def plane() -> None:
    """a. SGD at batch 1 on y = 5 x1 + 3 x2 + 8."""
    output("generate", "linear", "--rows", 10000, "--coefficients", "5,3", "--intercept", 8,
           "--uniform", "0,10", "--noise", 0.5, "--out", "plane.h5", "--force")
    rows = []
    for path, stop in [("plane-sgd.h5", "--steps 10000"), ("plane-window.h5", "--min-change 0.05"),
                       ("plane-single.h5", "--min-change 0.05 --window 1")]:
        summary = run(path, "train", CONFIGS / "plane-sgd.yaml", "plane.h5", *stop.split())
        last = table(path, "parameters")[-1]
        weights = [f"{float(last[name]):.3f}" for name in ["x1", "x2", "intercept"]]
        rows.append([f"`{stop}`", str(summary["steps"]), *weights, f"{summary['train_loss']:.3f}"])
    print_table(["Stop", "Steps", "x1", "x2", "Intercept", "Loss"], rows)
    plot("plane.png", [("SGD", "plane-sgd.h5")], "--kind", "loss,parameters", "--against", "steps")


ELASTIC = ["--method", "elastic", "--tau", "1", "--deterministic"]

# The options and the ranks of each variant. The center of an elastic run takes a rank of its own.
VARIANTS = {
    "kaczmarz": (["--method", "kaczmarz"], 1),
    "elastic, alpha 0.5": ([*ELASTIC, "--alpha", "0.5"], 3),
    "elastic, alpha 0.05": ([*ELASTIC, "--alpha", "0.05"], 3),
    "averaged": (["--method", "averaged"], 1),
}


def kaczmarz_errors(system: str, steps: int) -> list[str]:
    """Each variant's root mean square distance from the solution, over the second half of its steps."""
    name = Path(system).stem
    run(f"{name}-exact.h5", "solve", system)
    solution = [float(row["value"]) for row in table(f"{name}-exact.h5", "solution")]
    errors, runs = [], []
    for number, (label, (options, ranks)) in enumerate(VARIANTS.items()):
        path = f"{name}-{number}.h5"
        run(path, "solve", system, *options, "--steps", steps, "--trace-parameters", ranks=ranks)
        late = [row for row in table(path, "parameters") if steps / 2 <= float(row["steps"]) < steps]
        squares = [math.dist(solution, [float(x) for x in row.values()][-2:]) ** 2 for row in late]
        errors.append(f"{math.sqrt(statistics.mean(squares)):.2g}")
        runs.append((label, path))
    plot(f"kaczmarz-{name}.png", runs, "--kind", "path,loss", "--against", "steps")
    return errors


def kaczmarz() -> None:
    """b. Kaczmarz paths on a 2 x 2 system and on a noisy 100 x 2 one."""
    Path("square.csv").write_text("x,y,b\n1,2,3\n2,3,5\n")
    output("generate", "linear", "--rows", 100, "--coefficients", "1,1", "--noise", 0.2, "--out", "noisy.h5",
           "--force")
    columns = [list(VARIANTS), kaczmarz_errors("square.csv", 1000), kaczmarz_errors("noisy.h5", 300)]
    print_table(["Method", "2 x 2, 1,000 steps", "100 x 2, 300 steps"], [list(row) for row in zip(*columns)])


def rate_search(data: list[str]) -> None:
    """c. The search for Adam's rate, beside the full grid."""
    ranks = max(min(len(os.sched_getaffinity(0)), 9), 2)
    rows = []
    for strategy in ["adaptive", "grid"]:
        found = json.loads(output("search", CONFIGS / "fashion-search.yaml", *data, "--strategy", strategy,
                                  "--out", f"{strategy}.h5", "--resume", "--json", ranks=ranks))
        rows.append([strategy, str(found["trial_count"]), f"{found['steps']:,}", f"{found['best_lr']:g}",
                     f"{found['best_loss']:.4f}", f"{found['best_accuracy']:.4f}",
                     f"{found['fastest_lr']:g}"])
    print_table(["Strategy", "Trials", "Steps", "Best rate", "Loss", "Accuracy", "Fastest rate"], rows)
    plot("search.png", [("adaptive", "adaptive.h5")])
    plot("search-grid.png", [("grid", "grid.h5")])


WORKERS = 4
TAUS = [1, 4, 16, 64]
RHOS = [0.01, 0.03, 0.1, 0.3, 1, 3, 9]
RATES = [float(f"{digit}e{power}") for power in range(-5, 2) for digit in (1, 2, 5)]

METHODS = {
    "EASGD": {"method": "easgd", "center": "pull", "optimizer": "sgd"},
    "EAMSGD": {"method": "easgd", "center": "pull", "optimizer": "nesterov"},
    "EAMSGD, center mean": {"method": "easgd", "center": "mean", "optimizer": "nesterov"},
    "DOWNPOUR": {"method": "downpour", "optimizer": "sgd"},
    "local SGD": {"method": "local", "optimizer": "nesterov"},
    "DiLoCo": {"method": "diloco", "optimizer": "adamw"},
}
FIRST_RATES = {**dict.fromkeys(METHODS, 0.1), "EASGD": 0.5, "DiLoCo": 0.001}


class Problem(NamedTuple):
    name: str  # starts the names of its runs
    arguments: list[str]  # the data, the network and the length


def train(problem: Problem, ranks: int, **options: object) -> Summary:
    path = "-".join([problem.name, *(f"{key}-{value}" for key, value in options.items())]) + ".h5"
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    return run(path, "train", *problem.arguments, *flags, ranks=ranks)


def accuracy(summary: Summary) -> float:
    return float(summary["validation_accuracy"]) if summary["status"] == "finished" else 0.0


def at_best_rate(problem: Problem, ranks: int, start: float, **options: object) -> Summary:
    """Climbs along RATES to one that both its neighbours are worse than, going down past diverged ones."""
    tried: dict[int, Summary] = {}
    best = RATES.index(start)
    while places := [i for i in (best - 1, best, best + 1) if 0 <= i < len(RATES) and i not in tried]:
        tried.update({i: train(problem, ranks, **options, lr=RATES[i]) for i in places})
        best = max(sorted(tried), key=lambda i: accuracy(tried[i]))
    return tried[best]


def cell(summary: Summary) -> str:
    return f"{accuracy(summary):.4f} ({summary['settings']['lr']:g})"


def compare_methods(problem: Problem, first_rates: dict[str, float],
                    taus: list[int]) -> list[tuple[str, str]]:
    """Prints each method's accuracy at each tau and its best rate, and returns those runs."""
    rows, runs = [], []
    for name, rate in first_rates.items():
        rows.append([name])
        for tau in taus:
            best = at_best_rate(problem, WORKERS + 1, rate, **METHODS[name], tau=tau)
            rate = best["settings"]["lr"]
            rows[-1].append(cell(best))
            runs.append((name, best["file"]))
    print_table(["Method", *(f"tau {tau}" for tau in taus)], rows)
    return runs


def methods(problem: Problem) -> None:
    """d. The methods at four periods, each at its best rate."""
    runs = compare_methods(problem, FIRST_RATES, TAUS)
    print(f"One worker with batch 128: {cell(at_best_rate(problem, 1, 0.1, method='sgd', batch=128))}\n")
    plot("methods.png", runs, "--kind", "sweep", "--by", "tau", "--y-range", "86:", "--size", "760,440")


def stiffness(problem: Problem) -> None:
    """d. How far workers explore under each rho."""
    rows, runs = [], []
    for rho in RHOS:
        summary = train(problem, WORKERS + 1, method="easgd", center="pull", tau=4, lr=0.1, rho=rho)
        distances = [float(row["distance"]) for row in table(summary["file"], "distance") if row["distance"]]
        rows.append([f"{rho:g}", f"{0.1 * rho:g}", f"{statistics.mean(distances):.3g}",
                     f"{accuracy(summary):.4f}" if accuracy(summary) else "diverged"])
        runs.append(("EAMSGD", summary["file"]))
    print_table(["rho", "alpha", "Mean distance", "Test accuracy"], rows)
    plot("rho.png", runs, "--kind", "spread,sweep", "--by", "rho")


CIFAR_FILES = ["cifar-train.h5", "cifar-test.h5"]
CIFAR_NETWORK = ["--layers", "conv16,pool,norm,conv32,pool,norm,conv32,pool,norm", "--epochs", "2",
                 "--batch", "32", "--deterministic"]
CIFAR_TAUS = [4, 64]
CIFAR_FIRST_RATES = {"EASGD": 0.2, "EAMSGD": 0.05, "DOWNPOUR": 0.05, "local SGD": 0.05}


def convolutional(folder: Path) -> None:
    """e. The comparison of Zhang, Choromanska and LeCun (2015) in small, at a short and a long period."""
    training, test = (str(folder / name) for name in CIFAR_FILES)
    problem = Problem("cifar", [training, "--validate", test, *CIFAR_NETWORK])
    runs = compare_methods(problem, CIFAR_FIRST_RATES, CIFAR_TAUS)
    plot("cifar.png", runs, "--kind", "sweep", "--by", "tau", "--size", "760,440")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("experiments", nargs="*",
                        help="any of a b c d e; default all, and e only with --cifar")
    parser.add_argument("--out", type=Path, default="experiments", help="folder for runs and figures")
    parser.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist",
                        help="folder of the IDX files, as Debian's dataset-fashion-mnist installs them")
    parser.add_argument("--cifar", type=Path, help=f"folder of {' and '.join(CIFAR_FILES)}")
    arguments = parser.parse_args()
    cifar = arguments.cifar and arguments.cifar.resolve()
    arguments.experiments = arguments.experiments or list("abcde" if cifar else "abcd")
    folder = arguments.fashion.resolve()
    if not set(arguments.experiments) <= set("abcde"):
        parser.error("the experiments are a, b, c, d and e")
    if "e" in arguments.experiments and not (cifar and all((cifar / name).exists() for name in CIFAR_FILES)):
        parser.error(f"e needs --cifar with a folder of {' and '.join(CIFAR_FILES)}; see bench/cifar.py")
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.out)
    if "a" in arguments.experiments:
        plane()
    if "b" in arguments.experiments:
        kaczmarz()
    if "c" in arguments.experiments:
        rate_search(fashion(folder))
    if "d" in arguments.experiments:
        problem = Problem("fashion", [str(CONFIGS / "fashion-methods.yaml"), *fashion(folder)])
        methods(problem)
        stiffness(problem)
    if "e" in arguments.experiments:
        convolutional(cifar)


if __name__ == "__main__":
    main()
