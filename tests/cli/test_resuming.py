"""What --resume goes on from, and what it leaves alone."""

import re
import shutil
from pathlib import Path

import h5py
import pytest
from folders import contents, running, wait_for

CHECKPOINT, PREVIOUS = Path("run.h5.checkpoint"), Path("run.h5.checkpoint.previous")


@pytest.fixture(autouse=True)
def data(easgd):
    easgd.run("generate", "linear", "--rows", 300, "--features", 3, "--out", "a.h5")


def trace(path):
    with h5py.File(path) as file:
        return file["center/steps"][:], file["center/train_loss"][:]


def kill_a_run(easgd):
    job = ["train", "a.h5", "--lr", 0.01, "--schedule", "constant", "--epochs", 1e9, "--eval-every", 20000]
    with running(easgd.command(*job, "--checkpoint-every", 0.02)) as process:
        wait_for(process, lambda: PREVIOUS.exists() and Path("run.h5").exists())
        wait_for(process, lambda: trace("run.h5")[0][-1] > 0)


def resume(easgd, out="run.h5"):
    """The step that it goes on from, and what it says of that."""
    notes = easgd.run("train", "a.h5", "--resume", "--max-time", 1e-6, "--out", out).stderr
    steps, losses = trace(out)
    assert (steps[1:] > steps[:-1]).all() and losses[-1] < losses[0] / 10
    step, origin = re.search(r"Resuming at step (\d+),.* from (.*)", notes).groups()
    return int(step), origin


def damage(path):
    path.with_name("damaged").write_bytes(path.read_bytes()[:-100])
    path.with_name("damaged").rename(path)


def test_a_killed_run_goes_on_from_the_best_that_is_left(easgd):
    kill_a_run(easgd)
    killed = contents()

    def after(*accidents, out="run.h5"):
        for name, content in killed.items():
            Path(name).unlink(missing_ok=True)
            Path(name).write_bytes(content)
        for accident, path in accidents:
            accident(path)
        return resume(easgd, out)

    last, origin = after()
    assert origin == "the checkpoint run.h5.checkpoint"
    Path("link.h5").symlink_to("run.h5")
    assert after(out="link.h5") == (last, origin)
    for accident, word in [(damage, "damaged"), (Path.unlink, "missing")]:
        step, origin = after((accident, CHECKPOINT))
        assert 0 < step <= last and "previous checkpoint" in origin and word in origin
        step, origin = after((accident, CHECKPOINT), (accident, PREVIOUS))
        assert step > 0 and "the model in run.h5" in origin and word in origin
    step, origin = after((lambda path: shutil.copy(path, "copy.h5"), "run.h5"), out="copy.h5")
    assert step > 0 and "the model in copy.h5" in origin


def test_a_finished_run_is_left_as_it_is(easgd):
    job = ["train", "a.h5", "--epochs", 5, "--lr", 0.01, "--batch", 8, "--method", "sgd", "--resume"]
    first, old = easgd.json(*job), contents()
    for ranks in (0, 4):
        assert easgd.json(*job, ranks=ranks) == first
    for option, value in [("lr", 0.5), ("batch", 3), ("method", "local"), ("epochs", 2), ("steps", 3)]:
        assert f"{option} is {value}, but" in easgd.refusal("train", "a.h5", "--resume", f"--{option}", value)
    assert "lr is 0.5" in easgd.refusal("train", "a.h5", "--resume", "--lr", 0.5, ranks=3)
    assert contents() == old


def test_a_finished_run_goes_on_for_a_greater_length(easgd):
    easgd.run("train", "a.h5", "--epochs", 5, "--lr", 0.01, "--batch", 10)
    assert easgd.json("train", "a.h5", "--resume", "--epochs", 8, "--lr", 0.001)["epochs"] == 8
    assert easgd.json("train", "a.h5", "--resume", "--steps", 1000)["steps"] == 1000
    assert sorted(contents()) == ["a.h5", "run.h5"]


def test_a_finished_search_and_its_edited_winner_are_left_as_they_are(easgd):
    easgd.run("search", "a.h5")
    with open("search.best.yaml", "a") as config:
        config.write("clip: 3\n")
    Path("mine.yaml").write_text("lr: 1\n")
    old = contents()
    easgd.run("search", "a.h5", "--resume", ranks=2)
    assert "--winner" in easgd.refusal("search", "a.h5", "--resume", "--winner", "mine.yaml")
    assert contents() == old
