#!/usr/bin/env python3
"""Reconstructs noisy scans in several ways, prints how far each is from the phantom, and draws them."""

import argparse
import json
import os
from pathlib import Path

import h5py
import numpy as np
from experiments import output, plot, print_table, run

# The plain solution of a larger scan takes thousands of passes, and is no better.
LARGEST_PLAIN_SIDE = 64


def reconstruct(side: int, angles: int) -> list[tuple[str, str, list[str]]]:
    """The label, the run and the row of the table of each way."""
    scan = f"scan-{side}.h5"
    made = json.loads(output("generate", "tomography", "--shape", side, "--angles", angles, "--out", scan,
                             "--force", "--json"))
    ways = {"plain": ["--tol", "1e-3"],
            "ridge": ["--l2", "auto", "--tol", "1e-3"],
            "stopped": ["--stop-residual", f"{made['noise_norm']:.4g}"],
            "ridge, x >= 0": ["--l2", "auto", "--nonnegative", "--tol", "1e-3"]}
    results = []
    for number, (label, options) in enumerate(ways.items()):
        if label == "plain" and side > LARGEST_PLAIN_SIDE:
            continue
        path = f"scan-{side}-{number}.h5"
        summary = run(path, "solve", scan, *options)
        with h5py.File(scan) as problem, h5py.File(path) as solved:
            phantom = problem["truth/coefficients"][0]
            miss = np.linalg.norm(solved["solution"][:] - phantom) / np.linalg.norm(phantom)
        l2 = f"{summary['l2']:.2g}" if "l2" in summary else ""
        row = [f"{side} x {side}, {angles} angles", label, l2, f"{summary['epochs']:.0f}", f"{miss:.1%}"]
        results.append((f"{side} x {side}: {label}", path, row))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scan", type=int, nargs=2, action="append", metavar=("SIDE", "ANGLES"),
                        help="may repeat (default: 64 64, and 256 180)")
    parser.add_argument("--out", type=Path, default=Path("experiments"), help="folder for all outputs")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.out)
    results = [result for scan in arguments.scan or [(64, 64), (256, 180)] for result in reconstruct(*scan)]
    print_table(["Scan", "Way", "l2", "Passes", "Off the phantom"], [row for _, _, row in results])
    runs = [(label, path) for label, path, _ in results]
    plot("tomography.png", runs, "--kind", "image", "--size", "320,240")


if __name__ == "__main__":
    main()
