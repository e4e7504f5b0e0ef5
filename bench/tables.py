#!/usr/bin/env python3
"""Scores easgd's default models on PMLB's tables, beside scikit-learn's cross-validated linear model.

A figure is the test loss (log-loss, or squared error) as a share of the best constant's. After it comes the
standard error of its difference from the constant, row by row, in the same unit.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import sklearn
from harness import BUILD, CommandFailed, Report, Word, launcher
from pmlb import (FOLDS, SETS, Array, Table, all_tables, read_numbers, read_split, read_test_target,
                  replacing, tables_of_set, write_split)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

MODELS = {"linear": (), "mlp": ("--model", "mlp")}
MARGIN = 0.04  # of the constant's loss, by which the linear model may trail the peer
LEAST_PROBABILITY = 1e-15


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="PMLB's datasets folder")
    parser.add_argument("--set", choices=SETS, default="tuning",
                        help="choose defaults on one, and quote the other (default: tuning)")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these tables, in place of a set")
    parser.add_argument("--models", type=lambda text: [name for name in text.split(",") if name],
                        default=list(MODELS), help="linear,mlp (the default), or '' only to fill the cache")
    parser.add_argument("--easgd", type=Path, default=os.environ.get("EASGD", BUILD / "easgd"),
                        metavar="PATH", help="the program (default: $EASGD, or build/easgd)")
    parser.add_argument("--ranks", type=int, default=0, metavar="N", help="train under mpirun -np N")
    parser.add_argument("--work", type=Path, default=BUILD / "tables", metavar="PATH",
                        help="where splits and the peer's results are kept (default: build/tables)")
    parser.add_argument("--out", type=Path, metavar="PATH", help="write every table's figures as JSON")
    options = parser.parse_args()
    for name in set(options.models) - set(MODELS):
        parser.error(f"there is no model '{name}'; choose from {', '.join(MODELS)}")
    if options.models and not options.easgd.exists():
        parser.error(f"{options.easgd} is missing: build it, or set --easgd")
    if options.only:
        options.tables = [table for table in all_tables(options.folder) if table.name in options.only]
        for name in set(options.only) - {table.name for table in options.tables}:
            parser.error(f"{options.folder} has no table '{name}' of a usable size")
    else:
        options.tables = tables_of_set(options.folder, options.set)
    if not options.tables:
        parser.error(f"{options.folder} has no table of that set, as NAME/NAME.tsv.gz and NAME/metadata.yaml")
    return options


def row_losses(y: Array, predictions: Array, classes: Array | None) -> Array:
    """Predictions are numbers, or with classes a column of probabilities for each."""
    if classes is None:
        return np.asarray((predictions - y) ** 2)
    given = np.sum(predictions * (y[:, None] == classes), axis=1)
    return np.asarray(-np.log(np.maximum(given, LEAST_PROBABILITY)))


def reference_losses(table: Table, split: Path) -> Array:
    """Each test row's loss under the best constant, and under scikit-learn's model."""
    x, y, test_x, test_y = read_split(split)
    columns = make_pipeline(SimpleImputer(), StandardScaler()).fit(x)
    x, test_x = columns.transform(x), columns.transform(test_x)
    if not table.classes:
        model = RidgeCV(np.logspace(-6, 8, 43)).fit(x, y)
        return np.array([row_losses(test_y, guess, None) for guess in (y.mean(), model.predict(test_x))])
    classes, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    peer = LogisticRegressionCV(Cs=np.logspace(-5, 4, 19), cv=FOLDS, scoring="neg_log_loss", max_iter=300)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the weakest penalties seldom converge
        guesses = counts / len(y), peer.fit(x, labels).predict_proba(test_x)
    return np.array([row_losses(test_y, guess, classes) for guess in guesses])


def timed(*words: Word) -> float:
    command = [str(word) for word in words]
    began = time.perf_counter()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise CommandFailed(f"{shlex.join(command)}\n{done.stderr[-500:]}")
    return time.perf_counter() - began


def easgd_losses(options: argparse.Namespace, table: Table, split: Path, model: str) -> tuple[Array, Report]:
    """Each test row's loss, and the seconds of each command."""
    program = options.easgd.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        run, out = Path(scratch, "run.h5"), Path(scratch, "predictions.csv")
        seconds = {"train_seconds": timed(*launcher(options.ranks), program, "train", split / "train.csv",
                                          "--target", "target", *MODELS[model], "--out", run,
                                          "--label-kind", "classes" if table.classes else "targets"),
                   "predict_seconds": timed(program, "predict", run, split / "test.csv", "--out", out)}
        names, predictions = out.read_text().partition("\n")[0].split(","), read_numbers(out)
    y = read_test_target(split)
    if not table.classes:
        return row_losses(y, predictions[:, 0], None), seconds
    classes = np.array([float(name.removeprefix("probability_")) for name in names[1:]])
    return row_losses(y, predictions[:, 1:], classes), seconds


def against_constant(losses: Array, constant: Array) -> Report:
    error = np.std(losses - constant, ddof=1) / np.sqrt(len(losses))
    return {"share": float(losses.mean() / constant.mean()), "error": float(error / constant.mean())}


def score(options: argparse.Namespace, table: Table) -> Report:
    """A model whose command fails, or whose loss is not finite, gets None."""
    split = options.work / table.name
    if not (split / "train.csv").exists():
        write_split(table, split)
    cached = split / f"scikit-learn-{sklearn.__version__}.npy"
    if not cached.exists():
        with replacing(cached) as draft:
            np.save(draft, reference_losses(table, split))
    constant, peer = np.load(cached)
    result: Report = {"name": table.name, "classes": table.classes, "test_rows": len(constant),
                      "peer": against_constant(peer, constant)}
    for model in options.models:
        try:
            losses, seconds = easgd_losses(options, table, split, model)
            finite = np.isfinite(losses).all()
            result[model] = against_constant(losses, constant) | seconds if finite else None
        except CommandFailed as problem:
            print(problem, file=sys.stderr)
            result[model] = None
    return result


def describe(figures: Report | None) -> str:
    if figures is None:
        return f"{'failed':>29}"
    text = f"{figures['share']:8.3f} {figures['error']:6.3f}"
    if "train_seconds" in figures:
        text += f" {figures['train_seconds']:6.2f} {figures['predict_seconds']:6.2f}"
    return text


def summarise(results: list[Report], model: str) -> bool:
    """Prints the tables on which a model misses its bound, and says whether there are none."""
    scored = {result["name"]: result for result in results if result[model]}
    failed = [result["name"] for result in results if not result[model]]
    if model == "linear":
        bound = f"more than {MARGIN:.0%} of the constant's loss above scikit-learn"
        excess = {name: result[model]["share"] - result["peer"]["share"] for name, result in scored.items()}
        missed = [name for name in scored if excess[name] > MARGIN]
    else:
        bound = "worse than the constant by more than two standard errors"
        excess = {name: result[model]["share"] - 1 for name, result in scored.items()}
        missed = [name for name in scored if excess[name] > 2 * scored[name][model]["error"]]
    print(f"\n{model}: {len(missed)} of {len(scored)} tables are {bound}")
    for name in sorted(missed, key=excess.__getitem__, reverse=True):
        print(f"  {excess[name]:+8.3f} {name}")
    if failed:
        print(f"  failed on {len(failed)} more: {' '.join(failed)}")
    if scored:
        worst = max(scored, key=excess.__getitem__)
        ours, peer = (np.median([row[side]["share"] for row in scored.values()]) for side in (model, "peer"))
        print(f"  worst: {worst}, {excess[worst]:+.3f}; median share {ours:.3f}, scikit-learn's {peer:.3f}")
        for command in "train", "predict":
            seconds = [result[model][f"{command}_seconds"] for result in scored.values()]
            print(f"  {command}: median {np.median(seconds):.2f} s, longest {max(seconds):.2f} s, "
                  f"in all {sum(seconds):.0f} s")
    return not missed and not failed


def main() -> int:
    options = read_options()
    print(f"{'table':32} {'task':7} {'tested':>6} {'sklearn':>8} {'+-':>6}",
          *(f"{model:>8} {'+-':>6} {'train':>6} {'pred.':>6}" for model in options.models))
    results = []
    for table in sorted(options.tables, key=lambda table: int(table.source.stat().st_size)):
        result = score(options, table)
        print(f"{table.name:32.32} {'classes' if table.classes else 'numbers'} {result['test_rows']:6}",
              *(describe(result[side]) for side in ("peer", *options.models)), flush=True)
        results.append(result)
    if options.out:
        options.out.write_text(json.dumps({"scikit-learn": sklearn.__version__, "tables": results}, indent=1))
    return int(not all([summarise(results, model) for model in options.models]))


if __name__ == "__main__":
    sys.exit(main())
