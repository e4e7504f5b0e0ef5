"""Normalised convolutions, and several weighted targets, across two hosts."""
# Runs under: hosts

import json
import os

import h5py
import numpy as np
import pytest

from cli.networks import bars
from cli.problems import save
from jobs import needs_two_hosts, parameters
from test_hosts import run_across

pytestmark = needs_two_hosts


def across(*arguments):
    return json.loads(run_across(os.environ["EASGD"], *arguments, "--json", hosts="node1:2,node2:2").stdout)


def training():
    return ["train", save("images.h5", *bars()), "--layers", "conv6,pool,norm,dropout0.1,dense12",
            "--augment", "flip,shift", "--validate", save("test.h5", *bars(seed=1)), "--batch", 8,
            "--steps", 900]


def test_the_center_of_free_workers_scores_what_the_run_reported(easgd):
    result = across(*training())
    figures = easgd.json("predict", "run.h5", "test.h5")
    assert result["hosts"] == 2 and figures["accuracy"] == result["validation_accuracy"] > 0.9
    assert figures["loss"] == pytest.approx(result["validation_loss"], rel=1e-4)


def test_a_deterministic_network_resumes_bit_for_bit(easgd):
    job = [*training(), "--deterministic"]
    across(*job, "--out", "whole.h5")
    assert 0 < across(*job, "--max-time", 1e-6)["steps"] < 900
    across(*job, "--resume")
    assert parameters("run.h5") == parameters("whole.h5")


def test_hosts_with_unlike_rows_agree_on_the_scales_of_huber(easgd):
    random = np.random.default_rng(0)
    x, slopes = np.sort(random.normal(size=(600, 1)), axis=0), np.array([2, -3000])
    y = (x + random.normal(0, 0.01, (600, 2)) + 50 * (random.random((600, 2)) < 0.05)) * slopes
    for host, rows in (("node1", slice(200)), ("node2", slice(200, 600))):
        os.mkdir(host)
        with h5py.File(save(f"{host}/rows.h5", x[rows], y[rows]), "a") as file:
            file["w"] = random.integers(3, size=len(x[rows]))
    script = f'cd "{os.getcwd()}/$(hostname)" && exec "$0" "$@"'
    run_across("sh", "-c", script, os.environ["EASGD"], "train", "rows.h5", "--host-local", "--weights", "w",
               "--loss", "huber", "--holdout", 0.1, "--out", os.path.abspath("run.h5"),
               hosts="node1:2,node2:2")
    with h5py.File("run.h5") as run:
        assert run["model/coefficients"][:, 0] == pytest.approx(slopes, rel=0.03)
