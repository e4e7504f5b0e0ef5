#!/usr/bin/env python3
"""Checks one SGD step of each kind of layer and each activation against PyTorch. Exits with 1 on a mismatch.

Dropout is run at rate 0, since the two sides cannot draw the same masks. The means and variances of batch
normalisation are measured and not stepped, so they are left out.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from harness import CommandFailed, Word, run_json
from run import add_programs

ROWS, OUTPUTS, RATE = 24, 3, 0.02
TOLERANCE = 1e-3  # of a parameter's largest change: easgd's float32 against PyTorch's float64
IMAGE, SIGNAL, TABLE = (9, 11, 3), (1, 37, 2), (13,)


class Check(NamedTuple):
    layers: str
    shape: tuple[int, ...] = IMAGE
    activation: str = "relu"
    targets: bool = False
    smoothing: float = 0


CHECKS = [
    *(Check(layers, shape, activation) for activation in ("relu", "gelu", "silu", "tanh")
      for layers, shape in (("dense19,dense7", TABLE), ("conv5,pool,norm,conv6,pool,dense7", IMAGE))),
    Check("dense19,dense7", TABLE, "gelu", targets=True),
    Check("dense19", TABLE, smoothing=0.1),
    Check("dense19,norm,dropout0,dense7,layernorm", TABLE),
    Check("dense8,res,res5", TABLE),
    Check("conv32,conv48,norm,conv16"),
    Check("conv5k5s2,conv7k1"),
    Check("conv5k2,conv6k4x3s2"),
    Check("conv5,pool3s2,maxpool"),
    Check("conv5,avgpool3s2,avgpool"),
    Check("conv5,norm,pool,globalmax"),
    Check("conv5,layernorm,dropout0,globalavg"),
    Check("conv5,res,res8"),
    Check("conv1d5k7s2,pool3,norm,conv1d6,res", SIGNAL),
]


def write_rows(check: Check, path: Path) -> None:
    random = np.random.default_rng(1)
    with h5py.File(path, "w") as file:
        file["x"] = random.normal(1, 2, (ROWS, *check.shape)).astype(np.float32)
        file["y"] = random.normal(1, 2, (ROWS, OUTPUTS)) if check.targets else np.arange(ROWS) % OUTPUTS


def take_step(program: Path, check: Check, folder: Path) -> None:
    """The step comes after two others, so that no scale is one and no bias zero."""
    folder.mkdir()
    write_rows(check, folder / "rows.h5")
    labels: list[Word] = ["--label-smoothing", check.smoothing] if check.smoothing else []
    train: list[Word] = [program, "train", folder / "rows.h5", "--layers", check.layers, *labels,
                         "--activation", check.activation, "--precision", "float32", "--optimizer", "sgd",
                         "--schedule", "constant", "--lr", RATE, "--batch", ROWS, "--json"]
    run_json([*train, "--steps", 2, "--out", folder / "before.h5"])
    run_json([*train, "--steps", 1, "--warm-start", folder / "before.h5", "--out", folder / "after.h5"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_programs(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(number)) for number in range(len(CHECKS))]
        try:
            for check, folder in zip(CHECKS, folders):
                take_step(options.easgd, check, folder)
            found = run_json([options.torch, Path(__file__).parent / "peers/step_torch.py", *folders])
        except (CommandFailed, FileNotFoundError) as problem:
            sys.exit(f"the check did not finish: {problem}")
    wrong = 0
    for check, errors in zip(CHECKS, found["errors"]):
        mismatches = [name for name, error in errors.items() if not error <= TOLERANCE]
        wrong += bool(mismatches)
        verdict = f"MISMATCH in {', '.join(mismatches)}" if mismatches else "ok"
        loss = "targets" if check.targets else "smoothed" if check.smoothing else "classes"
        print(f"{check.layers:40} {check.activation} {loss:8} {max(errors.values()):8.1e}  {verdict}")
    print(f"{len(CHECKS) - wrong} of {len(CHECKS)} networks take PyTorch's step")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
