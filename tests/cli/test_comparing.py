"""Several runs side by side, in `show` and in the report."""

import json
import os
import re
import shutil
import unicodedata
from pathlib import Path

import h5py
import numpy as np
import pytest
from run_files import write_run

RELEASED = Path(__file__).parents[1] / "fixtures" / "format-1"

needs_gnuplot = pytest.mark.skipif(not shutil.which("gnuplot"), reason="gnuplot is not installed")


def write_result(path, loss, given=None, chosen=None, data="1", status="finished"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_run(path, rows=50, workers=1, reports=2, status=status,
              settings={"out": path, **(chosen or {}), **(given or {})},
              summary={"validation_loss": loss, "train_loss": 1 - loss})
    with h5py.File(path, "a") as file:
        identity = {"classes": 0, "fingerprint of the training data": data}
        file.create_group("resume").attrs.update(given=json.dumps(["out", *(given or {})]).encode(),
                                                 identity=json.dumps(identity).encode())
    return path


def table(easgd, *paths, columns=80):
    text = easgd.run("show", *paths, env={**os.environ, "COLUMNS": str(columns)}).stdout
    for line in text.splitlines():
        assert sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in line) <= columns
    return text


def best_of(compared):
    return [run["name"] for run in compared["runs"] if run["best"]]


def test_only_what_differs_is_listed_and_given_settings_come_first(easgd):
    write_result("x/a/run.h5", 0.5, {"batch": 8, "quiet": 1, "data": "d.csv"}, {"lr": 0.1, "beta1": 0.9})
    write_result("x/b/run.h5", 0.25, {"data": "../d.csv"}, {"lr": 0.2, "batch": 64})
    compared = easgd.json("show", "x/a/run.h5", "x/b/run.h5")
    assert (compared["given"], compared["chosen"]) == (["batch"], ["lr"])
    assert [run["best"] for run in compared["runs"]] == [[], ["validation_loss"]]
    lines = [line.split() for line in table(easgd, "x/a/run.h5", "x/b/run.h5").splitlines()]
    assert lines[1][:3] == ["run", "batch", "lr"]
    assert lines[2][:3] == ["a/run.h5", "8", "0.1"] and "0.25*" in lines[3]


def test_the_best_is_marked_only_among_finished_runs_of_the_same_data_and_loss(easgd):
    paths = [write_result("a.h5", 0.5), write_result("b.h5", 0.4), write_result("other.h5", 0.1, data="2"),
             write_result("huber.h5", 0.1, {"loss": "huber"}), write_result("live.h5", 0.1, status="running"),
             write_result("lost.h5", 0.1, status="diverged")]
    compared = easgd.json("show", *paths)
    assert [run["group"] for run in compared["runs"]] == [1, 1, 2, 3, 1, 1]
    assert best_of(compared) == ["b.h5"]
    assert "validation_loss" not in compared["runs"][-1]["results"]
    assert "diverged" in table(easgd, *paths)
    assert "None is marked" in table(easgd, "a.h5", "other.h5")


def test_models_that_read_other_columns_compare_on_the_same_held_out_rows(easgd):
    x = np.random.default_rng(0).normal(size=(300, 2))
    np.savetxt("d.csv", np.c_[x, x @ [1, 2]], delimiter=",", header="a,b,y", comments="")
    for name, options in {"all": [], "less": ["--ignore", "b"], "seed": ["--seed", 2]}.items():
        easgd.run("train", "d.csv", "--target", "y", "--holdout", 0.2, "--steps", 200, "--out", name,
                  *options)
    compared = easgd.json("show", "less", "all", "seed")
    assert [run["group"] for run in compared["runs"]] == [1, 1, 2] and best_of(compared) == ["all"]
    assert "--seed" in compared["notes"][-1]


@pytest.mark.parametrize("columns", [40, 80])
def test_twenty_runs_with_long_names_fit_and_can_be_told_apart(easgd, columns):
    paths = [write_result(f"重量 of a long experiment with a name/{'x' * 30}{n:02}/run.h5", 0.5 + n / 100,
                          {"lr": n / 7}, {f"option_{k}": n for k in range(9)}) for n in range(20)]
    paths.append(write_result("重量 of a long experiment, " + "重" * 40 + ".h5", 0.9))
    text = table(easgd, *paths, columns=columns)
    assert all(f"{n:02}/run" in text for n in range(20) if columns == 80)
    assert text.count("0.5*") == 1 and "option 8" in " ".join(text.split())


def test_released_files_of_every_command_share_a_table(easgd):
    paths = [RELEASED / name for name in ("run.h5", "search.h5", "solve.h5", "stopped.h5")]
    compared = easgd.json("show", *paths)
    train, search, solve, _ = compared["runs"]
    assert compared["given"][0] == "command" and not best_of(compared)
    assert search["settings"]["lr"] == 0.01
    assert search["results"]["validation_loss"] == pytest.approx(0.02655016)
    assert solve["results"]["residual_norm"] == pytest.approx(3.8387618) and train["name"] == "run.h5"
    assert "3.83876" in table(easgd, *paths)


@pytest.mark.parametrize("more, words", [(["b.h5", "--follow"], "one run"), (["missing.h5"], "missing.h5"),
                                         (["b.h5", "--csv", "center"], "one run")])
def test_a_bad_comparison_is_refused_by_its_cause(easgd, more, words):
    write_result("a.h5", 0.5)
    write_result("b.h5", 0.5)
    assert words in easgd.refusal("show", "a.h5", *more)


@needs_gnuplot
def test_the_report_opens_with_the_table_in_the_colours_of_the_curves(easgd):
    paths = [write_result(f"{n}<i>.h5", 0.5 + n / 100, {"target": f"<b>{n}"}) for n in range(12)]
    easgd.run("plot", *paths, "--kind", "loss", "--out", "report.html")
    page = Path("report.html").read_text()
    opening, *charts = page.split("<figure>")
    assert "<i>" not in page and "<b>" not in page and "&lt;b&gt;11" in opening and "Summary" not in opening
    assert len(re.findall(r' best"', opening)) == 1
    pens = re.findall(r'stroke="#(\w+)" stroke-width="2" stroke-dasharray="(.*?)"', opening)
    assert len(set(pens)) == 12 and len(charts) == 2
    for chart in charts:
        lines = re.findall(r"<path stroke='(.*?)'( stroke-dasharray)?", chart[chart.index("0&lt;i"):])
        drawn = [(bytes(map(int, re.findall(r"\d+", colour))).hex() or "000000", bool(dashed))
                 for colour, dashed in lines[:12]]
        assert drawn == [(colour, dashes != "none") for colour, dashes in pens]


@needs_gnuplot
def test_runs_of_very_different_lengths_get_a_log_axis(easgd):
    write_run("short.h5")
    write_run("long.h5", center=lambda t: {"epoch": 300 * t})
    label = "epochs (passes over the data), log scale"
    assert label in easgd.run("plot", "short.h5", "long.h5").stdout
    assert label not in easgd.run("plot", "short.h5", "long.h5", "--x-scale", "linear").stdout
