"""Tables and command lines that could be misread without a word."""

import gzip
import os
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from shard_reading import assert_same_rows, imported, refused

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 2)).round(2)
Y = (X @ [2, 3] + 1).round(2)


def save(header, *columns, name="a.csv", delimiter=",", end="", encoding="utf-8"):
    lines = [header.split(), *zip(*columns)]
    text = "".join(delimiter.join(map(str, line)) + "\n" for line in lines) + end
    Path(name).write_bytes(text.encode(encoding))
    return name


def test_two_values_of_an_option_are_refused(easgd):
    save("a b y", *X.T, Y)
    for option, first, second in (("weights", "b", "y"), ("lr", "auto", 0.1), ("seed", 1, 2)):
        message = easgd.refusal("train", "a.csv", f"--{option}", first, f"--{option}", second)
        assert f"--{option} is given twice, as '{first}' and as '{second}'" in message
    Path("a.yaml").write_text("target: b\n")
    notes = easgd.run("train", "a.yaml", "a.csv", "--target", "y", "--epochs", 10, "--epochs", "1e1").stderr
    assert "label 'y'" in notes


@pytest.mark.parametrize("delimiter", ["\t", "|"])
@pytest.mark.parametrize("odd", [{10: '"big pipe', 40: 'hose 12"'}, {10: '"big pipe', 11: 'hose 12"'},
                                 {10: '"Big" pipe'}, {59: '"big pipe'}, {0: '"', 1: '"'}])
def test_a_quote_that_encloses_no_cell_is_text(easgd, delimiter, odd):
    items = [odd.get(i, "pipe") for i in range(60)]
    found = imported(easgd, save("a item b y", X[:, 0], items, X[:, 1], Y, delimiter=delimiter))
    levels = sorted(set(items))
    assert found[2]["table"]["columns"][1]["levels"] == levels
    assert_same_rows(found, np.column_stack([X[:, 0], np.equal.outer(
        np.array(items, object), np.array(levels, object)), X[:, 1]]), Y)


def test_a_stray_quote_between_commas_is_refused(easgd):
    items = [{10: '"big pipe', 40: 'hose 12"'}.get(i, "pipe") for i in range(60)]
    assert "a.csv:12: a quote is not closed" in refused(easgd, save("a b item y", *X.T, items, Y))


def test_quoted_lines_between_tabs_stay_one_cell(easgd):
    items = ['"two\nlines"', "pipe"] * 30
    assert len(imported(easgd, save("a item y", X[:, 0], items, Y, delimiter="\t"), "--memory", 1)[0]) == 60


def test_a_class_may_be_named_as_a_missing_cell(easgd):
    save("a b region", X[:, 0], ["NA", 1, 3] * 20, ["AS", "EU", "NA"] * 20)
    assert "give --not-missing NA" in easgd.run("train", "a.csv", "--epochs", 1, "--out", "less.h5").stderr
    easgd.run("train", "a.csv", "--not-missing", "NA", "--epochs", 1)
    result = easgd.json("predict", "run.h5", "a.csv")
    assert result["classes"] == ["AS", "EU", "NA"] and result["labelled_rows"] == 60


def test_leading_zeros_make_codes(easgd):
    codes = np.arange(60) % 4
    save("zip y", np.array(["00601", "07030", "10001", "94110"])[codes], Y)
    assert_same_rows(imported(easgd, "a.csv"), np.eye(4)[codes], Y)
    numbers = np.array([601, 7030, 10001, 94110])
    assert_same_rows(imported(easgd, "a.csv", "--numeric", "zip"), numbers[codes], Y)
    amounts = np.arange(60) * 17
    assert_same_rows(imported(easgd, save("paid y", [f"{v:06}" for v in amounts], Y)), amounts, Y)


@pytest.mark.parametrize("end", ["mean,1,2\n", "All,1,2\n", "Average:,1,2\n", "Total,9,9\nMean,1,2\n,,\n",
                                 ",Total,3\n"])
def test_rows_of_totals_are_left_out(easgd, end):
    save("kind a y", ["p"] * 60, X[:, 0], Y, end=end)
    assert_same_rows(imported(easgd, "a.csv", "--ignore", 1), X[:, 0], Y)


def test_a_value_that_recurs_is_no_total(easgd):
    save("kind a y", ["some", "all"] * 30, X[:, 0], Y, end="Total,1,2\n")
    assert len(imported(easgd, "a.csv")[0]) == 60


@pytest.mark.parametrize("empty", [b"", b"\n", b"a,b,y\n", gzip.compress(b"")])
def test_a_part_may_be_empty(easgd, empty):
    Path("parts").mkdir()
    save("a b y", *X.T, Y, name="parts/part-1.csv")
    for name in ("parts/part-0.csv", "parts/part-2.csv"):
        Path(name).write_bytes(empty)
    assert_same_rows(imported(easgd, "parts", ranks=2), X, Y)
    assert "part-0.csv" in refused(easgd, "parts/part-0.csv", "parts/part-2.csv")


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16be", "gb18030"])
def test_an_encoding_is_named_and_not_guessed(easgd, encoding):
    cities = ["M\u00fcnchen", "Paris"] * 20000
    save("city y", cities, np.arange(len(cities)) / 4, encoding=encoding)
    assert "--encoding" in refused(easgd, "a.csv")
    Path("a.csv.gz").write_bytes(gzip.compress(Path("a.csv").read_bytes()))
    x, _, schema = imported(easgd, "a.csv", "a.csv.gz", "--encoding", encoding)
    assert schema["table"]["columns"][0]["levels"] == cities[:2] and x.sum(0).tolist() == [len(cities)] * 2
    assert "--encoding" in refused(easgd, "a.csv", "--like", "shards")
    assert "is not ascii at byte" in refused(easgd, "a.csv", "--encoding", "ascii")
    assert "unknown --encoding" in refused(easgd, "a.csv", "--encoding", "runes")


@pytest.mark.parametrize("data", ["x.npy", "external.h5"])
def test_a_streamed_file_that_is_overwritten_ends_the_run(easgd, data):
    x = np.random.default_rng(1).normal(size=(40000, 8))
    np.save("x.npy", x)
    np.save("y.npy", x.sum(1))
    with h5py.File("external.h5", "w") as file:
        file["y"] = x.sum(1)
        file.create_dataset("x", x.shape, "f8", external=[("x.npy", 128, x.nbytes)])
    command = easgd.command("train", data, "--memory", 1, "--epochs", 10**6, "--max-time", 60)
    with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as job:
        next(line for line in job.stderr if "streamed" in line)
        with open("x.npy", "r+b") as file:
            np.save(file, -x)
        os.utime("x.npy", (time.time() + 5,) * 2)  # some file systems count whole seconds
        assert "x.npy changed while it was being read" in job.stderr.read()
    assert job.returncode == 2


DRAWS = {
    "targets": [lambda r: r.poisson(3, 200), lambda r: r.poisson(0.7, 500), lambda r: r.poisson(12, 5000),
                lambda r: r.geometric(0.2, 3000), lambda r: r.poisson(6, 900) * r.integers(0, 2, 900)],
    "classes": [lambda r: r.integers(0, 10, 60), lambda r: r.integers(1, 4, 200),
                lambda r: r.integers(1, 27, 900),
                lambda r: r.normal(6, 0.8, 3000).round(),
                lambda r: r.choice(5, 900, p=[0.5, 0.2, 0.15, 0.1, 0.05]),
                lambda r: r.choice(6, 900, p=[0.4, 0.02, 0.3, 0.02, 0.255, 0.005])],
}


@pytest.mark.parametrize("kind, draw", [(kind, draw) for kind in DRAWS for draw in DRAWS[kind]])
def test_counts_are_told_from_codes(easgd, kind, draw):
    y = draw(np.random.default_rng(2))
    assert easgd.json("show", save("a y", np.arange(len(y)) / 4, y))["labels"] == kind


def test_a_name_tells_counts_from_codes(easgd):
    y = np.random.default_rng(2).poisson(3, 60)
    assert easgd.json("show", save("a class", X[:, 0], y))["labels"] == "classes"
    assert easgd.json("show", save("a visitCount", X[:, 0], y % 3))["labels"] == "targets"


def test_options_that_would_do_nothing_are_refused(easgd):
    save("a b y", *X.T, Y)
    for option in ("--x", "--y"):
        assert "pick its columns with --target" in refused(easgd, "a.csv", option, "a")
    assert "--transpose is for" in refused(easgd, "a.csv", "--transpose")
    assert "call for targets" in easgd.refusal("train", "a.csv", "--model=linear", "--label-kind=classes")
    np.save("x.npy", X)
    assert "--missing marks cells of a table" in refused(easgd, "x.npy", "--missing=-999")
