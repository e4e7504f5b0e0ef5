#!/usr/bin/env python3
"""Scores `easgd train --target target --model mlp` on PMLB's tables, beside scikit-learn's default MLP and
its default boosted trees (HistGradientBoosting).

A figure is the test loss (log-loss, or squared error) as a share of the best constant's. The MLP gets
standardised features and targets. Our seconds are of the whole command, and a peer's are of `fit` alone.
"""

import argparse
import os
import tempfile
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import BUILD, launcher
from pmlb import SETS, Array, Table, read_numbers, read_split, tables_of_set, write_split
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import row_losses, timed


@dataclass
class Score:
    share: float
    seconds: float


class Split:
    def __init__(self, table: Table, folder: Path) -> None:
        if not (folder / "train.csv").exists():
            write_split(table, folder)
        self.folder = folder
        self.x, self.y, self.test_x, self.test_y = read_split(folder)
        classes, counts = np.unique(self.y, return_counts=True)
        self.classes = classes if table.classes else None
        constant = counts / len(self.y) if table.classes else self.y.mean()
        self.constant_loss = float(row_losses(self.test_y, constant, self.classes).mean())

    def share(self, predictions: Array) -> float:
        return float(row_losses(self.test_y, predictions, self.classes).mean()) / self.constant_loss


def score_easgd(program: Path, split: Split, ranks: int = 0, seed: int | None = None) -> Score:
    """It is not told the task. Numbers taken for classes give their mean, and the reverse counts as lost."""
    with tempfile.TemporaryDirectory() as scratch:
        run, out = Path(scratch, "run.h5"), Path(scratch, "predictions.csv")
        seeding = [] if seed is None else ["--seed", str(seed)]
        seconds = timed(*launcher(ranks), program, "train", split.folder / "train.csv", "--target", "target",
                        "--model", "mlp", "--out", run, *seeding)
        timed(program, "predict", run, split.folder / "test.csv", "--out", out)
        names, columns = out.read_text().partition("\n")[0].split(","), read_numbers(out)
    classes = np.array([float(name.removeprefix("probability_")) for name in names[1:]])
    if split.classes is None:
        return Score(split.share(columns[:, 1:] @ classes if len(classes) else columns[:, 0]), seconds)
    return Score(split.share(columns[:, 1:]) if len(classes) else np.inf, seconds)


def score_peer(model: Any, split: Split) -> Score:
    labels = split.y if split.classes is None else np.searchsorted(split.classes, split.y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the MLP seldom converges within its 200 epochs
        began = time.perf_counter()
        model.fit(split.x, labels)
        seconds = time.perf_counter() - began
    predict = model.predict if split.classes is None else model.predict_proba
    return Score(split.share(predict(split.test_x)), seconds)


def peers_for(table: Table) -> tuple[Any, Any]:
    network = (MLPClassifier(random_state=0) if table.classes
               else TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler()))
    trees = HistGradientBoostingClassifier if table.classes else HistGradientBoostingRegressor
    return make_pipeline(SimpleImputer(), StandardScaler(), network), trees(random_state=0)


def compare_peers(program: Path, splits: list[tuple[Table, Split]]) -> None:
    print("| Table | Rows | Columns | Classes | easgd | MLP | Trees | easgd, s | MLP, s |")
    print("|---" * 9 + "|")
    rows = []
    for table, split in splits:
        rows.append([score_easgd(program, split), *(score_peer(peer, split) for peer in peers_for(table))])
        least = min(side.share for side in rows[-1])
        print("", table.name, *split.x.shape, "" if split.classes is None else len(split.classes),
              *(f"**{side.share:.3g}**" if side.share == least else f"{side.share:.3g}" for side in rows[-1]),
              *(f"{side.seconds:.2f}" for side in rows[-1][:2]), "", sep="|", flush=True)
    shares = np.array([[side.share for side in row] for row in rows])
    seconds = np.sum([[side.seconds for side in row] for row in rows], axis=0)
    classes = np.array([table.classes for table, _ in splits])
    for column, peer in (1, "the MLP"), (2, "the trees"):
        wins = shares[:, 0] < shares[:, column]
        print(f"\nLower than {peer} on {wins.sum()} of {len(wins)} tables ({wins.mean():.0%}): "
              f"{wins[classes].sum()} of {classes.sum()} with classes, and {wins[~classes].sum()} of "
              f"{(~classes).sum()} with numbers. {seconds[0]:.1f} s against {seconds[column]:.1f} s.")


def compare_workers(program: Path, splits: list[tuple[Table, Split]], workers: int) -> None:
    print(f"{'table':32} {'seed 1':>8} {'seed 2':>8} {'workers':>8}")
    rows = []
    for table, split in splits:
        rows.append([score_easgd(program, split, ranks, seed).share
                     for ranks, seed in ((0, 1), (0, 2), (workers + 1, 1))])
        print(f"{table.name:32.32}", *(f"{share:8.4f}" for share in rows[-1]), flush=True)
    shares = np.array(rows)
    shares = shares[np.isfinite(shares).all(axis=1)]
    for column, name in (1, "another seed"), (2, f"{workers} workers"):
        change = shares[:, column] - shares[:, 0]
        print(f"With {name}, the share changes by {np.abs(change).mean():.4f} on average, and by "
              f"{np.median(np.abs(change)):.4f} in the median. Its mean rises by {change.mean():.4f} +- "
              f"{change.std(ddof=1) / np.sqrt(len(change)):.4f}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="PMLB's datasets folder")
    parser.add_argument("--set", choices=SETS, default="report",
                        help="choose defaults on one, and quote the other (default: report)")
    parser.add_argument("--workers", type=int, metavar="N",
                        help="in place of the peers, compare one worker with N and with another seed")
    parser.add_argument("--easgd", type=Path, default=os.environ.get("EASGD", BUILD / "easgd"),
                        metavar="PATH", help="the program (default: $EASGD, or build/easgd)")
    parser.add_argument("--work", type=Path, default=BUILD / "tables", metavar="PATH",
                        help="where splits are kept (default: build/tables)")
    options = parser.parse_args()
    tables = tables_of_set(options.folder, options.set)
    if not tables:
        parser.error(f"{options.folder} has no table of that set, as NAME/NAME.tsv.gz and NAME/metadata.yaml")
    if not options.easgd.exists():
        parser.error(f"{options.easgd} is missing: build it, or set --easgd")
    splits = sorted(((table, Split(table, options.work / table.name)) for table in tables),
                    key=lambda pair: pair[1].x.shape)
    if options.workers:
        compare_workers(options.easgd.absolute(), splits, options.workers)
    else:
        compare_peers(options.easgd.absolute(), splits)


if __name__ == "__main__":
    main()
