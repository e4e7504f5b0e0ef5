"""Reads a run file with h5py and draws it with matplotlib.

    python3 read_run.py run.h5 run.png
"""

import sys

import h5py
import matplotlib.pyplot as plt
import numpy as np

run_path, picture_path = sys.argv[1:]
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")

with h5py.File(run_path) as run:
    print(f"{run.attrs['status']}, at rate {run['settings'].attrs['lr']:g}")

    # A column that does not apply to a run is absent.
    center = run["center"]
    for name in ["train_loss", "validation_loss"]:
        if name in center:
            left.semilogy(center["steps"][:], center[name][:], label=name)
            print(f"{name} {center[name][-1]:.6g}")

    # The workers' reports share one table, with a row for each report.
    worker, seconds, loss = (run["workers"][name][:] for name in ["worker", "seconds", "loss"])
    for number in np.unique(worker):
        right.semilogy(seconds[worker == number], loss[worker == number], label=f"worker {number}")

left.set(title="Center", xlabel="steps", ylabel="loss")
right.set(title="Workers", xlabel="time (s)", ylabel="loss")
left.legend()
right.legend()
figure.savefig(picture_path)
