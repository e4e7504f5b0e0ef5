"""Hosts that each have files of their own at one path."""
# Runs under: hosts --count 3

import json
import os
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

from jobs import kill, needs_two_hosts, ranks_in, wait_until

pytestmark = needs_two_hosts
NODES = ("node1", "node2", "node3")
USUAL = "node1:2,node2:1,node3:2"
CONVEX = ("--l2", 0.01, "--precision", "float64")


@pytest.fixture
def folders(easgd, tmp_path):
    """A folder for each host, which that host sees as ./scratch."""
    (tmp_path / "scratch").mkdir()
    for node in NODES:
        (tmp_path / node).mkdir()
        subprocess.run([os.environ["ON_HOST"], node, f"mount --bind {tmp_path}/{node} {tmp_path}/scratch"],
                       check=True)
    yield [Path(node) for node in NODES]
    for node in NODES:
        subprocess.run([os.environ["ON_HOST"], node, f"umount {tmp_path}/scratch"], check=True)


def launch(easgd, hosts, *options):
    command = easgd.command("train", "scratch", "--host-local", "--json", *options)
    return subprocess.run([os.environ.get("MPIEXEC", "mpirun"), "--host", hosts, *command], text=True,
                          capture_output=True, stdin=subprocess.DEVNULL, timeout=200)


def train(easgd, *options, hosts=USUAL):
    done = launch(easgd, hosts, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def refusal(easgd, *options, hosts=USUAL):
    done = launch(easgd, hosts, *options)
    errors = [line for line in done.stderr.splitlines() if line.startswith("easgd: ")]
    assert done.returncode == 2 and len(errors) == 1, done.stdout + done.stderr
    return errors[0]


def blobs(rows=1500, width=6):
    """Sorted by class, so that each host gets other classes."""
    random = np.random.default_rng(3)
    y = np.sort(random.integers(0, 4, rows))
    return random.standard_normal((4, width))[y] + random.standard_normal((rows, width)), y


def write_hdf5(folder, x, y):
    with h5py.File(folder / "rows.h5", "w") as file:
        file["x"], file["y"] = x, y


def write_table(folder, x, y, header="a,b,colour,kind"):
    colours = ("red", "green", "blue", "grey")
    lines = [f"{row[0]},{row[1]},{colours[(label + (row[2] > 1)) % 4]},kind{label}"
             for row, label in zip(x, y)]
    (folder / "rows.csv").write_text("\n".join([header, *lines]) + "\n")


def write_libsvm(folder, x, y):
    """Only the last class has the last feature, and only the first has the index 0."""
    lines = [" ".join([str(label), *(f"{j + (label > 0) * (1 + label // 3)}:{value:.4f}"
                                     for j, value in enumerate(row) if value > 0)])
             for row, label in zip(x, y)]
    (folder / "rows.svm").write_text("\n".join(lines) + "\n")


def deal(folders, x, y, write=write_hdf5):
    """Unequal parts, in order."""
    cuts = [len(y) // 10, len(y) // 3][3 - len(folders):]
    for folder, part in zip(folders, np.split(np.arange(len(y)), cuts)):
        write(folder, x[part], y[part])


def check_same_fit(easgd, folders, *options, hosts=USUAL):
    """Against one process that reads all the hosts' files."""
    local = train(easgd, *options, hosts=hosts)
    whole = easgd.json("train", *folders, *options, "--out", "whole.h5")
    assert (local["rows"], local["l2"]) == (whole["rows"], whole["l2"])
    for figure in ("objective", "baseline_loss"):
        assert local[figure] == pytest.approx(whole[figure], rel=1e-5)
    with h5py.File("run.h5") as run, h5py.File("whole.h5") as other:
        np.testing.assert_allclose(run["model/coefficients"], other["model/coefficients"], atol=0.02)


@pytest.mark.parametrize("write", [write_hdf5, write_table, write_libsvm])
def test_a_convex_fit_on_different_classes_reaches_the_optimum(easgd, folders, write):
    deal(folders, *blobs(), write)
    check_same_fit(easgd, folders, *CONVEX)


@pytest.mark.parametrize("write", [write_hdf5, write_libsvm])
@pytest.mark.parametrize("hosts, first", [("node1:1,node2:1,node3:2", 0), ("node1:1,node2:2,node3:1", 1),
                                          ("node1:3,node2:1,node3:1", 1)])
def test_the_first_host_may_lack_workers_or_files(easgd, folders, write, hosts, first):
    deal(folders[first:], *blobs(), write)
    check_same_fit(easgd, folders[first:], *CONVEX, hosts=hosts)


def test_hosts_may_differ_in_type_and_in_whether_they_stream(easgd, folders):
    x, y = blobs(6000, 50)
    deal(folders, x, y)
    write_hdf5(folders[0], (x[:600] > 0).astype(np.uint8), y[:600])
    check_same_fit(easgd, folders, *CONVEX, "--memory", 1)


def test_least_squares_is_traced_against_the_moments_of_all_rows(easgd, folders):
    x, y = blobs()
    deal(folders, x, x[:, 0] + y + 0.5)
    check_same_fit(easgd, folders, "--trace-parameters")
    with h5py.File("run.h5") as run, h5py.File("whole.h5") as other:
        np.testing.assert_allclose(run["quadratic/gram"], other["quadratic/gram"], atol=1e-9)


def test_the_penalty_and_the_held_out_rows_are_those_of_all_hosts(easgd, folders):
    deal(folders, *blobs(width=60))
    local = train(easgd, "--holdout", 0.2)
    whole = easgd.json("train", *folders, "--holdout", 0.2, "--out", "whole.h5")
    assert local["rows"] == whole["rows"] == 1200
    assert 0.1 <= local["l2"] / whole["l2"] <= 10
    assert local["validation_accuracy"] > 0.98


@pytest.mark.parametrize("rows", [1500, 6000])
def test_a_network_chooses_its_length_and_learns_every_class(easgd, folders, rows):
    x, y = blobs(rows)
    deal(folders, 3 * np.eye(6)[y] + x, y)
    summary = train(easgd, "--model", "mlp", "--hidden", 16)
    assert summary["train_loss"] < 0.3 * summary["baseline_loss"]
    with h5py.File("run.h5") as run:
        assert run["center/train_loss"][0] == pytest.approx(summary["baseline_loss"], rel=0.2)


def test_steps_count_each_host_by_its_rows(easgd, folders):
    """The targets are 10.5 on the small host, which has most workers, and 0.5 elsewhere."""
    x = np.random.default_rng(4).standard_normal((20000, 2))
    deal(folders, x, 0.5 + 10 * (np.arange(len(x)) < len(x) // 10))
    train(easgd, "--refine", "no", "--epochs", 300, hosts="node1:4,node2:1,node3:1")
    with h5py.File("run.h5") as run:
        assert run["model/intercept"][0] == pytest.approx(1.5, abs=0.3)


@pytest.mark.parametrize("frozen, finishes", [(3, True), (2, False)], ids=["one of two", "the only one"])
def test_refinement_needs_a_rank_of_every_host(easgd, folders, start, tmp_path, frozen, finishes):
    deal(folders, *blobs())
    options = ("--host-local", *CONVEX, "--refine", "yes", "--epochs", 40000, "--timeout", 20)
    job = start([os.environ.get("MPIEXEC", "mpirun"), "--host", USUAL,
                 *easgd.command("train", "scratch", *options)])
    wait_until(lambda: "samples/s" in Path("job.log").read_text())
    kill([ranks_in(tmp_path)[frozen]], signal.SIGSTOP)
    assert (job.wait(200) == 0) == finishes, Path("job.log").read_text()
    if not finishes:
        assert "only a lost host can read its own" in Path("job.log").read_text()
        return
    easgd.run("train", *folders, *CONVEX, "--out", "whole.h5")
    with h5py.File("run.h5") as run, h5py.File("whole.h5") as other:
        np.testing.assert_allclose(run["model/coefficients"], other["model/coefficients"], atol=0.02)


def test_resuming_checks_the_rows_of_every_host(easgd, folders):
    x, y = blobs()
    deal(folders, x, y)
    options = ("--model", "mlp", "--hidden", 8)
    train(easgd, *options, "--epochs", 1)
    train(easgd, *options, "--epochs", 2, "--resume", hosts="node3:2,node1:1,node2:1")
    x[-1, 0] += 1
    deal(folders, x, y)
    assert "fingerprint" in refusal(easgd, *options, "--epochs", 3, "--resume")


def test_hosts_that_cannot_agree_are_refused_by_cause(easgd, folders):
    x, y = blobs()
    deal(folders[:2], x, y, write_table)
    assert "on the host node3: the folder scratch holds no data files" in refusal(easgd)
    write_table(folders[2], x, y, header="a,c,colour,kind")
    assert "on the host node3: column 2 of scratch/rows.csv is 'c'" in refusal(easgd)
    (folders[2] / "rows.csv").unlink()
    write_hdf5(folders[2], x, y)
    assert "holds arrays, but the first host has a table" in refusal(easgd)
    for folder in folders[:2]:
        (folder / "rows.csv").unlink()
        write_hdf5(folder, x[:, :5], y)
    assert "has 5 features in a row, but another file has 6" in refusal(easgd)


def test_hosts_with_other_levels_and_times_fit_one_sparse_model(easgd, folders):
    """Rank 0's host has no files, and the others have 200 shops each."""
    random = np.random.default_rng(1)
    for first, folder in zip((0, 200), folders[1:]):
        shops, times = first + np.arange(2000) % 200, 10**9 + first + random.integers(0, 100, 2000)
        lines = [f"s{shop},{time},{shop % 7 + (time - 1e9) / 80}" for shop, time in zip(shops, times)]
        (folder / "rows.csv").write_text("\n".join(["shop,time,y", *lines]))
    assert train(easgd, hosts="node1:1,node2:1,node3:2")["train_rmse"] < 0.01
    assert easgd.json("predict", "run.h5", folders[2])["rmse"] < 0.01


def test_shards_that_code_a_column_differently_are_refused(easgd, folders):
    deal(folders, *blobs(), write_table)
    for folder in folders:
        easgd.run("import", folder / "rows.csv", "--out", folder / "rows.h5")
        (folder / "rows.csv").unlink()
    assert "other columns or categories" in refusal(easgd)


@pytest.mark.parametrize("option", [("--min-change", 0.01), ("--transport", "rma"), ("--center", "pull")])
def test_methods_that_cannot_weight_the_hosts_are_refused(easgd, folders, option):
    deal(folders, *blobs())
    assert "--host-local cannot go with" in refusal(easgd, *option)


def test_on_one_host_the_option_changes_nothing(easgd):
    write_hdf5(Path(), *blobs())
    options = ("train", "rows.h5", "--model", "mlp", "--hidden", 8, "--epochs", 2, "--deterministic")
    easgd.run(*options, ranks=3)
    easgd.run(*options, "--host-local", "--out", "local.h5", ranks=3)
    with h5py.File("run.h5") as run, h5py.File("local.h5") as local:
        assert run["model/parameters"][:].tobytes() == local["model/parameters"][:].tobytes()
