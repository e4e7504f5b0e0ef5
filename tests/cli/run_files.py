"""Writes run files with h5py, so that a test can say exactly what a trace holds."""

import json

import h5py
import numpy as np


def write_run(path, rows=60, workers=4, reports=40, status="finished", settings=None, center=None,
              worker=None, parameters=None, names=None, quadratic=None, summary=None):
    """A healthy run of 10 s, but for the columns of `center(t)` and `worker(number, t)`, t from 0 to 1."""
    random = np.random.default_rng(1)
    with h5py.File(path, "w") as file:
        file.attrs.update(format_version=1, status=status, command="train")
        file.create_group("settings").attrs.update(
            {"model": "softmax", "method": "easgd", "optimizer": "nesterov", "lr": 0.1, "tau": 4,
             **(settings or {})})
        file.create_group("summary").attrs.update(workers=workers, baseline_loss=2.3, **(summary or {}))
        t = np.linspace(0, 1, rows)
        columns = {"seconds": 10 * t, "steps": np.arange(rows), "samples": 32 * np.arange(rows),
                   "epoch": 3 * t, "train_loss": 0.3 + 2 / (1 + 60 * t),
                   "validation_loss": 0.36 + 1.94 / (1 + 60 * t),
                   "validation_accuracy": 0.89 - 0.79 / (1 + 200 * t), **(center(t) if center else {})}
        for name, values in columns.items():
            file[f"center/{name}"] = values

        number = np.tile(np.arange(workers), reports)
        t = np.repeat(np.arange(1, reports + 1) / reports, workers)
        noise = np.exp(0.08 * random.normal(size=t.size))
        columns = {"worker": number, "seconds": 10 * t, "steps": (1000 * t).astype(int),
                   "loss": noise * (0.3 + 2 / (1 + 60 * t)), "lr": 0.1 * (1.01 - t),
                   "distance": noise * (1.05 - t), "staleness": workers - noise, "compute_seconds": 8.8 * t,
                   "exchange_seconds": 0.9 * t, "read_seconds": 0.2 * t,
                   **(worker(number, t) if worker else {})}
        for name, values in columns.items():
            file[f"workers/{name}"] = values

        if parameters is not None:
            file["center/parameters"] = parameters
        if names:
            file.create_group("model").attrs["parameter_names"] = json.dumps(names).encode()
        if quadratic:
            file["quadratic/gram"], file["quadratic/moment"] = quadratic
