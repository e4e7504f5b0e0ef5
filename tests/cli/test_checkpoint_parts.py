"""Each worker writes its own part of a checkpoint. Losing one costs little, and none is left behind."""

import re
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from folders import contents, running, wait_for

TRAIN = ["train", "a.h5", "--model", "mlp", "--lr", 0.001, "--optimizer", "adam", "--batch", 10]
ENDLESS = [*TRAIN, "--hidden", 8, "--epochs", 1e9]
STEPS = 6000


@pytest.fixture(autouse=True)
def data(easgd):
    easgd.run("generate", "linear", "--rows", 300, "--features", 3, "--out", "a.h5")


def parts_of(checkpoint):
    with h5py.File(checkpoint) as file:
        return sorted(Path().glob(f"*.part-{file['state'].attrs['parts']}-*"))


def check_only_named_parts(workers):
    checkpoints = [*Path().glob("*.checkpoint"), *Path().glob("*.checkpoint.previous")]
    for checkpoint in checkpoints:
        stem = checkpoint.name.removesuffix(".previous")
        assert [part.name.startswith(stem) for part in parts_of(checkpoint)] == [True] * workers
    assert len(list(Path().glob("*.part-*"))) == workers * len(checkpoints)


def stop_early(easgd, *options, steps=STEPS, hidden=8, ranks=3):
    job = [*TRAIN, "--hidden", hidden, "--steps", steps, "--resume", *options]
    assert 0 < easgd.json(*job, "--max-time", 1e-6, ranks=ranks)["steps"] < steps
    return [*job, "--max-time", 1000]


def parameters(path="run.h5"):
    with h5py.File(path) as file:
        return file["model/parameters"][:]


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def test_the_vectors_are_in_the_parts_and_the_counts_in_the_checkpoint(easgd):
    stop_early(easgd, "--activation", "relu")
    with h5py.File("run.h5.checkpoint") as checkpoint, h5py.File("run.h5") as run:
        assert (checkpoint.attrs["format_version"], run.attrs["format_version"]) == (2, 1)
        assert [sorted(worker) for worker in checkpoint["state/workers"].values()] == [["spans", "tally"]] * 2
    for path in parts_of("run.h5.checkpoint"):
        with h5py.File(path) as part:
            assert {part[name].shape for name in ("parameters", "optimizer_0", "optimizer_1")} == {(41,)}
    check_only_named_parts(2)


@pytest.mark.parametrize("accident", [Path.unlink, flip_a_bit])
@pytest.mark.parametrize("options", [[], ["--deterministic"], ["--method", "diloco"]], ids=str)
def test_a_lost_part_costs_only_its_optimizer_state(easgd, accident, options):
    job = stop_early(easgd, *options, steps=10 * STEPS)
    with h5py.File("run.h5.checkpoint") as checkpoint:
        steps = checkpoint["resume"].attrs["steps"]
    accident(parts_of("run.h5.checkpoint")[1])
    notes = easgd.run(*job, ranks=3).stderr
    assert "Worker 1's part of the checkpoint is missing or damaged" in notes
    assert f"Resuming at step {steps}," in notes and "from the checkpoint" in notes
    with h5py.File("run.h5") as run:
        assert run["center/samples"][-1] == 100 * STEPS
        assert run["center/train_loss"][-1] < run["center/train_loss"][0] / 10
    assert sorted(contents()) == ["a.h5", "run.h5"]


@pytest.mark.parametrize("ranks", [0, 3, 5])
def test_a_checkpoint_without_one_of_its_workers_resumes(easgd, ranks):
    """As one that was taken while worker 0 was lost, and held no rows."""
    job, path = stop_early(easgd, "--deterministic"), Path("run.h5.checkpoint")
    parts_of(path)[0].unlink()
    with h5py.File(path, "r+") as checkpoint:
        assert len(checkpoint["state/workers/0/spans"]) == 0
        del checkpoint["state/workers/0"]
    content = path.read_bytes()
    path.write_bytes(content + zlib.crc32(content).to_bytes(4, "little"))
    notes = easgd.run(*job, ranks=ranks).stderr
    assert "from the checkpoint" in notes and "orker 0" in notes
    with h5py.File("run.h5") as run:
        assert run["center/samples"][-1] == 10 * STEPS


@pytest.mark.parametrize("hidden, steps", [(8, STEPS), ("1100,1000", 40)], ids=["in memory", "on disk"])
def test_the_previous_checkpoint_keeps_its_parts_and_so_the_bits(easgd, hidden, steps):
    easgd.run(*TRAIN, "--hidden", hidden, "--steps", steps, "--deterministic", "--out", "whole.h5", ranks=3)
    for _ in range(3):
        job = stop_early(easgd, "--deterministic", hidden=hidden, steps=steps)
    check_only_named_parts(2)
    flip_a_bit(Path("run.h5.checkpoint"))
    notes = easgd.run(*job, ranks=3).stderr
    assert "previous checkpoint" in notes and "part" not in notes
    assert np.array_equal(parameters(), parameters("whole.h5"))
    assert sorted(contents()) == ["a.h5", "run.h5", "whole.h5"]


def test_a_resume_removes_the_parts_that_a_killed_job_left(easgd):
    with running(easgd.command(*ENDLESS, "--checkpoint-every", 0.01)) as job:
        wait_for(job, Path("run.h5.checkpoint.previous").exists)
    for ending in ("0", "1.partial"):
        Path(f"run.h5.checkpoint.part-0123abcd-{ending}").write_text("never committed")
    Path("run.h5.checkpoint.part-of-mine").write_text("not a part")
    assert "part of" not in easgd.run(*ENDLESS, "--resume", "--max-time", 1e-6).stderr
    Path("run.h5.checkpoint.part-of-mine").unlink()
    check_only_named_parts(1)


@pytest.mark.parametrize("hidden", [8, "1100,1000"], ids=["in memory", "on disk"])
def test_parts_go_with_a_replaced_run(easgd, hidden):
    job = [*TRAIN, "--hidden", hidden, "--force"]
    for _ in range(4):
        easgd.run(*job, "--epochs", 1e9, "--max-time", 1e-6, ranks=3)
        check_only_named_parts(2)
    notes = easgd.run("train", "a.h5", "--out", "run.h5.replaced", "--resume", "--max-time", 1e-6,
                      ranks=3).stderr
    assert "from the checkpoint run.h5.replaced.checkpoint" in notes and "part" not in notes
    easgd.run(*job, "--steps", 60, ranks=3)
    assert sorted(contents()) == ["a.h5", "run.h5"]


def test_a_rank_in_another_folder_writes_no_part(easgd):
    Path("elsewhere").mkdir()
    job = [*TRAIN, "--hidden", 8, "--epochs", 1e9, "--max-time", 1e-6, "--resume"]
    job[1] = Path("a.h5").resolve()
    apart = [*job, ":", "-np", 1, "-wdir", Path("elsewhere").resolve(), *easgd.command(*job)]
    assert "1 of 3 ranks cannot see the folder" in easgd.run(*apart, ranks=2).stderr
    assert re.search(r"Worker 1's part.*Resuming at step", easgd.run(*apart, ranks=2).stderr, re.DOTALL)
    check_only_named_parts(1)
    assert not list(Path("elsewhere").iterdir())
