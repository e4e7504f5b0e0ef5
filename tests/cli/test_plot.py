"""easgd plot: what each kind draws, in each format, and that text stays text."""

import os
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from run_files import write_run

pytestmark = pytest.mark.skipif(not shutil.which("gnuplot"), reason="gnuplot is not installed")

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = ["a`touch ran`1", "$(touch ran)", "\"; system('touch ran') #", "it's \"7\" \\n\\",
           "<script>alert(1)<!--", "&#x3c;&lt; ]]>", "%s%n%d @a_b^{c}~", "größe 重量"]
GRAM = np.array([[5.0, 2.0], [2.0, 3.0]])
SOLUTION = np.array([1.0, -2.0])


def descent(rows=60):
    path = [np.array([-3.0, 4.0])]
    while len(path) < rows:
        path.append(path[-1] - 0.2 * GRAM @ (path[-1] - SOLUTION))
    return {"parameters": np.array(path), "quadratic": (GRAM, GRAM @ SOLUTION)}


def draw(easgd, *arguments):
    easgd.run("plot", *arguments, "--out", "figure.svg", "--force")
    return ElementTree.parse("figure.svg").getroot()


def texts(root):
    return ["".join(element.itertext()).strip() for element in root.iter(SVG + "text")]


def script_of(easgd, *arguments):
    """The script that gnuplot is given, caught by a stand-in that prints it."""
    Path("bin").mkdir(exist_ok=True)
    Path("bin/gnuplot").write_text("#!/bin/sh\nexec cat\n")
    Path("bin/gnuplot").chmod(0o755)
    easgd.run("plot", *arguments, "--out", "script.svg", "--force",
              env={**os.environ, "PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"})
    return Path("script.svg").read_text()


def curves_of(script):
    blocks = re.findall(r"<< END\n(.*?)END\n", script, re.DOTALL)
    return [np.loadtxt(block.splitlines(), ndmin=2) for block in blocks]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.mark.parametrize("kind, words", [
    ("loss", ["training", "validation", "loss (nats per row), log scale", "0.5", "1.5"]),
    ("accuracy", ["validation accuracy (%)", "88"]),
    ("workers", ["worker 0", "worker 3"]),
    ("distance", ["distance from the center (L2 norm)"]),
    ("time", ["computing", "exchanging", "reading", "time (s)"]),
    ("parameters", ["x1", "x2", "solution"]),
    ("path", ["x1", "x2", "loss contours", "solution", "-2"]),
])
def test_each_kind_names_its_axes_and_lines(easgd, kind, words):
    write_run("run.h5", **descent())
    assert set(words) <= set(texts(draw(easgd, "run.h5", "--kind", kind)))
    assert words[0] in easgd.run("plot", "run.h5", "--kind", kind).stdout


@pytest.mark.parametrize("name, start", [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml"),
                                         ("a.html", b"<!DOCTYPE html>")])
def test_the_name_picks_the_format_and_nothing_is_overwritten(easgd, name, start):
    write_run("run.h5")
    assert len(easgd.json("plot", "run.h5", "--out", name)["plots"]) == 5
    assert Path(name).read_bytes().startswith(start)
    assert "--force" in easgd.refusal("plot", "run.h5", "--out", name)


@pytest.mark.parametrize("against, end", [("time", 10), ("epochs", 3), ("steps", 59), ("samples", 32 * 59)])
def test_center_and_workers_share_the_horizontal_axis(easgd, against, end):
    write_run("run.h5")
    curves = curves_of(script_of(easgd, "run.h5", "--kind", "loss,workers", "--against", against))
    assert [curve[-1, 0] for curve in curves] == pytest.approx([end] * 6)
    assert curves[2][19, 0] == pytest.approx(end / 2)


def test_contours_are_levels_of_the_loss_around_the_marked_solution(easgd):
    write_run("run.h5", **descent())
    *contours, path, mark = curves_of(script_of(easgd, "run.h5", "--kind", "path"))
    assert mark[0] == pytest.approx(SOLUTION)
    assert path == pytest.approx(descent()["parameters"])
    assert len(contours) > 5
    for contour in contours:
        loss = np.einsum("ij,jk,ik->i", contour - SOLUTION, GRAM, contour - SOLUTION)
        assert loss == pytest.approx(loss[0])


def test_a_million_steps_and_64_workers_stay_small_and_keep_a_spike(easgd):
    write_run("run.h5", rows=1_000_000, workers=64, reports=500,
              center=lambda t: {"train_loss": np.where(np.arange(t.size) == 654_321, 50, 1.0)},
              worker=lambda number, t: {"distance": np.where(number == 17, 3.0, 1.0)})
    labels = texts(draw(easgd, "run.h5", "--against", "steps"))
    assert Path("figure.svg").stat().st_size < 600_000
    assert {"each of 64 workers", "highest: worker 17", "200k"} <= set(labels) and "worker 5" not in labels
    training = curves_of(script_of(easgd, "run.h5", "--kind", "loss"))[0]
    assert len(training) < 500 and training[:, 3].max() == 50


def test_a_diverging_run_does_not_flatten_the_others(easgd):
    write_run("good.h5")
    write_run("bad.h5", status="diverged",
              center=lambda t: {"train_loss": np.where(t < 0.9, 2.3 * 1e200 ** t, np.inf)})
    top = re.search(r"set yrange \[.*:(.*)\]", script_of(easgd, "good.h5", "bad.h5", "--kind", "loss"))
    assert float(top[1]) < 50
    assert "1e+100" in texts(draw(easgd, "bad.h5", "--kind", "loss", "--y-range", "1:1e100"))


def test_one_chance_value_near_zero_does_not_stretch_a_log_axis(easgd):
    write_run("run.h5", workers=1, worker=lambda number, t: {"loss": np.where(t == 0.5, 1e-30, 0.01 / t)})
    bottom = re.search(r"set yrange \[(.*):", script_of(easgd, "run.h5", "--kind", "workers"))
    assert 1e-4 < float(bottom[1]) < 0.01


@pytest.mark.parametrize("rows, loss", [(1, 1.0), (5, 0.0), (5, -3.0), (5, 1e-310), (5, 1e200)])
def test_flat_and_tiny_traces_draw(easgd, rows, loss):
    write_run("run.h5", rows=rows, workers=1, reports=1,
              center=lambda t: {"train_loss": loss + 0 * t, "validation_loss": loss + 0 * t})
    assert "training" in texts(draw(easgd, "run.h5"))
    assert "training" in easgd.run("plot", "run.h5", "--x-scale", "log", "--y-scale", "log").stdout


def test_a_sweep_keeps_the_best_run_of_each_line_and_value(easgd):
    runs = [("local", 1, 0.8), ("easgd", 16, 0.7), ("easgd", 1, 0.85), ("easgd", 1, 0.87), ("easgd", 1, 0.86)]
    for number, (method, tau, accuracy) in enumerate(runs):
        write_run(f"{number}.h5", settings={"method": method, "tau": tau},
                  center=lambda t: {"validation_accuracy": accuracy + 0 * t})
    names = [f"{number}.h5" for number in range(len(runs))]
    local, elastic = curves_of(script_of(easgd, *names, "--kind", "sweep", "--by", "tau"))
    assert local.tolist() == [[1, 80]] and elastic.tolist() == [[1, 87], [16, 70]]


@pytest.mark.parametrize("text", HOSTILE)
def test_file_names_labels_and_column_names_stay_text(easgd, text):
    name = text + ".h5"
    write_run(name, names=[text, "b"], settings={"target": text, text: 1}, **descent())
    write_run("other.h5")
    found = texts(draw(easgd, name, "--kind", "accuracy,path", "--title", text + "!"))
    assert {name, text, text + "!"} <= set(found)
    found = texts(draw(easgd, name, "other.h5", "--kind", "time,loss", "--label", text, "--label", "b"))
    assert found.count(text) == 3
    drawn = easgd.run("plot", name, "--kind", "accuracy", "--title", text).stdout
    assert name in drawn and drawn.startswith(text + "\n")

    easgd.run("plot", name, "--out", text + ".html")
    page = Page(text + ".html")
    assert "script" not in page.tags and page.tags.count("svg") == 7
    assert page.texts.count(text) == 4 and f"easgd report: {name}" in page.texts
    assert not Path("ran").exists()


def test_line_breaks_and_broken_utf8_in_a_name_become_question_marks(easgd):
    name = os.fsdecode(b"a\n!touch ran\n\x1b[2J\xff.h5")
    write_run("run.h5")
    os.rename("run.h5", name)
    assert "a?!touch ran??[2J?.h5" in texts(draw(easgd, name, "--kind", "accuracy"))
    assert not Path("ran").exists()


def test_the_report_needs_no_other_file_and_holds_summary_and_settings(easgd):
    write_run("a.h5", center=lambda t: {"validation_loss": 0.4 + abs(t - 0.2)})
    write_run("b.h5", settings={"lr": 0.25})
    easgd.run("plot", "a.h5", "b.h5", "--out", "report.html")
    page = Page("report.html")
    assert all(link.startswith("#") for link in page.links)
    assert page.texts[page.texts.index("Settings"):].count("0.25") == 1
    assert sum("overfitting" in text for text in page.texts) == 1


@pytest.mark.parametrize("arguments, words", [
    (["--kind", "los"], "not one of"),
    (["--kind", "path"], "--trace-parameters"),
    (["--kind", "rates"], "search"),
    (["--kind", "sweep", "--by", "model"], "no numeric setting"),
    (["--out", "a.jpg"], ".svg"),
    (["--label", "a", "--label", "b"], "one for each run"),
    (["--y-range", "3:1"], "LOW:HIGH"),
    (["--y-range", "0:1", "--y-scale", "log"], "above 0"),
    (["--size", "500"], "WIDTH,HEIGHT"),
    (["missing.h5"], "missing.h5"),
])
def test_a_bad_request_is_refused_by_its_cause(easgd, arguments, words):
    write_run("run.h5")
    assert words in easgd.refusal("plot", "run.h5", *arguments)


def test_without_gnuplot_it_says_how_to_get_it(easgd):
    write_run("run.h5")
    message = easgd.refusal("plot", "run.h5", "--out", "a.png", status=1, env={**os.environ, "PATH": "/none"})
    assert "apt install gnuplot-nox" in message
    assert os.listdir() == ["run.h5"]


@pytest.mark.parametrize("rows, marked", [(4, True), (300, False)])
def test_few_points_get_markers(easgd, rows, marked):
    write_run("run.h5", rows=rows)
    easgd.run("plot", "run.h5", "--kind", "accuracy", "--out", "a.svg")
    assert (Path("a.svg").read_text().count("'#gpPt6'") >= 4) == marked
