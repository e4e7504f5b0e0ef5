#!/usr/bin/env python3
"""Successive halving against the whole grid, on generated problems where a network can overfit."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from harness import BUILD, Report, Word, launcher, run_json

ROWS, FEATURES = 4000, 20
SPACE = ["l2=0,1e-3,1e-2", "hidden=16,64,[64,64]", "dropout=0,0.1,0.3"]


def write_problem(path: Path, kind: str, seed: int) -> None:
    """Five of the features make the label, with noise."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(ROWS, FEATURES))
    signal = np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] * x[:, 3] + np.abs(x[:, 4])
    if kind == "regression":
        y = signal + 0.3 * random.normal(size=ROWS)
    else:
        y = (2 * (signal - signal.mean()) + random.logistic(size=ROWS) > 0).astype(np.int32)
    np.savez(path, x=x.astype(np.float32), y=y)


def search(program: Path, data: Path, *options: Word, ranks: int = 0) -> Report:
    space = [word for each in SPACE for word in ("--vary", each)]
    return run_json([*launcher(ranks), program, "search", data, *space, *options,
                     "--out", data.with_name("search.h5"), "--force", "--json"])


def compare(program: Path, data: Path) -> str:
    """The cells of a row. The winner of the halving is one of the grid's trials, with the same loss."""
    found, grid = search(program, data), search(program, data, "--strategy", "grid")
    losses = [trial["loss"] for trial in grid["trials"]]
    return (f"{found['full_trials']:.0f} of {grid['full_trials']:.0f} | "
            f"{found['steps'] / grid['steps']:.0%} | "
            f"{found['best_loss']:.4f} | {grid['best_loss']:.4f} | {np.median(losses):.4f} | "
            f"{1 + sum(loss < found['best_loss'] for loss in losses)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--easgd", type=Path, default=BUILD / "easgd")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--ranks", type=int, help="time the halving on this many ranks against one instead")
    arguments = parser.parse_args()
    if arguments.ranks:
        print(f"| Problem | Seed | 1 rank, s | {arguments.ranks} ranks, s | Ratio |\n" + "|---" * 5 + "|")
    else:
        print("| Problem | Seed | Full trials | Steps | Winner's loss | Grid's best | Grid's median | "
              "Winner's place |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "rows.npz"
        for kind in ("regression", "classes"):
            for seed in arguments.seeds:
                write_problem(data, kind, seed)
                if arguments.ranks:
                    one, many = (search(arguments.easgd, data, ranks=ranks)["search_seconds"]
                                 for ranks in (1, arguments.ranks))
                    cells = f"{one:.2f} | {many:.2f} | {one / many:.2f}"
                else:
                    cells = compare(arguments.easgd, data)
                print(f"| {kind} | {seed} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
