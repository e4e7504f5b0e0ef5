"""No command writes over one of its inputs, by whatever path it is named."""

import os
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import Program
from folders import contents


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for words in ["generate linear --rows 40 --features 2 --out a.csv", "train a.csv --out model.h5",
                  "import a.csv --out shards", "import a.csv --out a.h5"]:
        Program().run(*words.split(), cwd=folder)
    table = np.loadtxt(folder / "a.csv", delimiter=",", skiprows=1)
    (folder / "tables").mkdir()
    for name in ("b.csv", "tables/part.csv"):
        shutil.copy(folder / "a.csv", folder / name)
    shutil.copy(folder / "model.h5", folder / "old.h5")
    np.save(folder / "x.npy", table[:, :2])
    np.save(folder / "y.npy", table[:, 2])
    np.savetxt(folder / "labels.csv", table[:, 2])
    np.savetxt(folder / "guess.csv", [1, 1])
    table[:, 2].tofile(folder / "raw.bin")
    (folder / "job.yaml").write_text("data: a.csv\nvalidate: b.csv\n")
    with h5py.File(folder / "virtual.h5", "w") as file, h5py.File(folder / "linked.h5", "w") as linked:
        layout = h5py.VirtualLayout((40, 2), float)
        layout[:] = h5py.VirtualSource("a.h5", "x", (40, 2))
        file.create_virtual_dataset("x", layout)
        file.create_dataset("y", (40,), float, external=[("raw.bin", 0, 320)])
        for name in "xy":
            linked[name] = h5py.ExternalLink("virtual.h5", name)
    return folder


@pytest.fixture(autouse=True)
def copies(easgd, samples):
    shutil.copytree(samples, ".", dirs_exist_ok=True)


READERS = {"a.csv": ["a.csv"], "tables": ["tables/part.csv"], "shards": ["shards/shard-00000.h5"],
           "x.npy": ["y.npy"], "linked.h5": ["virtual.h5", "a.h5", "raw.bin"]}
LABELLED = {**READERS, "x.npy --labels labels.csv": ["labels.csv"]}
FITTING = {**LABELLED, "job.yaml": ["job.yaml", "a.csv", "b.csv"], "a.csv --validate b.csv": ["b.csv"],
           "a.csv --warm-start model.h5": ["model.h5"]}
SOLVING = {**READERS, "x.npy --rhs labels.csv": ["labels.csv"], "a.csv --start guess.csv": ["guess.csv"]}

# Each command, the options that name its outputs, and its command lines with the files that they read.
COMMANDS = {
    "train": (["--out"], FITTING),
    "search": (["--out", "--winner"], FITTING),
    "solve": (["--out", "--export"], SOLVING),
    "import": (["--out"], {**LABELLED, "shards": ["shards", "shards/shard-00000.h5"],
                           "a.csv --like shards": ["shards"], "shards/shard-00000.h5": ["shards"]}),
    "predict": (["--out"], {"model.h5 a.csv ": ["model.h5"],
                            **{f"model.h5 {words}": files for words, files in LABELLED.items()}}),
    "plot": (["--out"], {"old.h5 model.h5": ["old.h5", "model.h5"]}),
}


def other_names(path):
    """Makes the links, in a folder of their own."""
    shutil.rmtree("links", ignore_errors=True)
    Path("links").mkdir()
    Path("links/up").symlink_to("..")
    Path("links/soft.csv").symlink_to(f"../{path}")
    Path("links/chain.svg").symlink_to("soft.csv")
    names = [path, f"./{path}", os.path.abspath(path), f"links/up/{path}",
             "links/soft.csv", "links/chain.svg"]
    if Path(path).is_dir():
        return [*names, f"{path}/"]
    os.link(path, "links/hard.csv")
    return [*names, "links/hard.csv"]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_name_of_every_input_is_refused_as_every_output(easgd, command):
    """The first input gets every name; the others take turns, since one comparison serves them all."""
    options, lines = COMMANDS[command]
    cases = [(words, path, option) for words, paths in lines.items() for path in paths for option in options]
    for number, (words, path, option) in enumerate(cases):
        names = other_names(path)
        before = contents()
        for name in names if number < len(options) else [names[number % len(names)]]:
            message = easgd.refusal(command, *words.split(), option, name, "--force")
            assert "would destroy the input" in message, (words, option, name)
        assert contents() == before


@pytest.mark.parametrize("words, name", [
    ("train {}", "run.h5"), ("solve {}", "run.h5"), ("search {}", "search.h5"),
    ("search a.csv --validate {}", "search.best.yaml"),
    *[("train {} --out r.h5", f"r.h5.{ending}") for ending in
      ["partial", "lock", "checkpoint", "checkpoint.partial", "checkpoint.previous", "replaced"]],
    ("solve {} --export x.csv", "x.csv.replaced"), ("predict model.h5 {} --out p.csv", "p.csv.partial"),
    ("import {} --out new", "new.lock"),
])
def test_a_default_output_or_a_side_file_is_no_input(easgd, words, name):
    Path("a.h5").rename(name)
    before = contents()
    assert "would destroy the input" in easgd.refusal(*words.format(name).split(), "--force")
    assert contents() == before


def test_the_refusal_comes_once_on_several_ranks_and_does_not_advise_force(easgd):
    assert "--force" not in easgd.refusal("train", "a.csv", "--out", "a.csv", ranks=3)


@pytest.mark.parametrize("words", ["search a.csv --out s.h5 --winner ./s.h5",
                                   "solve a.csv --out x.csv --export tables/../x.csv"])
def test_two_outputs_are_two_files(easgd, words):
    assert "both name" in easgd.refusal(*words.split())


def test_standard_output_is_not_appended_to_an_input(easgd):
    before = contents()
    with open("a.csv", "a") as table:
        assert subprocess.run(easgd.command("predict", "model.h5", "a.csv"), stdout=table).returncode == 2
    assert contents() == before


def test_a_run_may_lie_beside_its_shards_and_a_solve_may_go_on_from_its_own_file(easgd):
    for _ in range(2):
        easgd.run("train", "shards", "--out", "shards/run.h5", "--force")
    easgd.run("solve", "a.csv", "--method", "kaczmarz", "--steps", 3)
    assert easgd.json("solve", "a.csv", "--start", "run.h5", "--force")["converged"]
    assert not list(Path().glob("run.h5?*"))


@pytest.mark.parametrize("words, name", [
    ("train a.csv", "r.h5"), ("search a.csv --winner w.yaml", "s.h5"), ("solve a.csv", "x.csv"),
    ("import a.csv", "more"), ("import a.csv", "one.h5"), ("generate linear --rows 9", "g.csv"),
    ("predict model.h5 a.csv", "p.csv"), ("plot model.h5", "p.txt"),
])
def test_an_output_is_written_through_a_link_that_stays(easgd, words, name):
    Path("scratch").mkdir()
    Path(name).symlink_to(f"scratch/{name}")
    for options in ([], ["--force"]):
        easgd.run(*words.split(), "--out", name, *options)
        assert Path(name).is_symlink() and os.listdir("scratch") == [name]
