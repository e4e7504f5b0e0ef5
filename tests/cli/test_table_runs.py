"""Regular records are read a column at a time, and must give what they give one by one. An empty line after
each record leaves them all to the splitter."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from shard_reading import imported, in_order, refused

ROWS = 6000


def awkward_rows(delimiter, seed):
    random = np.random.default_rng(seed)

    def among(*cells, weights=None):
        return random.choice(cells, ROWS, p=weights).tolist()

    def spoilt(cells, *others, share=0.02):
        return [other if draw < share else cell
                for cell, other, draw in zip(cells, among(*others), random.random(ROWS))]

    days = np.datetime64("2020-01-01") + random.integers(900, size=ROWS)
    columns = {
        "a": spoilt([f"{x:.2f}" for x in random.normal(size=ROWS) * 50], "", "NA", " 7", '"8"', "$9", "-1"),
        "b": spoilt([repr(x) for x in random.normal(size=ROWS).tolist()], "1e-7", "-", '""', "(3)"),
        "quoted": [f'"{k}"' for k in random.integers(10**9, size=ROWS)],
        "zip": [f"{k:05}" for k in random.integers(40, size=ROWS)],
        "kind": among("x", " x", '"x"', f'"y{delimiter} z"', '"say ""x"""', '"""x"""', '""""', '""', "", "NA",
                      "True", "3.0", "3", "a word that is longer than sixteen bytes", "é", "None"),
        "user": spoilt([f"user {k}" for k in random.integers(1500, size=ROWS)], '"User 7"', " user 8", ""),
        "when": spoilt(days.astype(str).tolist(), "", '"Jan 5, 2021"'),
        "note": spoilt([f"n{k}" for k in range(ROWS)], '"two\nlines"', "5'10\"", share=0.002),
        "w": among("1", "2.5", "0"),
        "z": [f"{x:.3f}" for x in random.normal(size=ROWS)],
        "y": spoilt(among("1", "2", '"3"', "1.0"), "", "NA"),
    }
    lines = [delimiter.join(row) for row in zip(*columns.values())]
    return [delimiter.join(columns), *spoilt(lines, delimiter * 10, "", share=0.002)]


@pytest.mark.parametrize("delimiter, end, isa, options", [
    (",", "\n", "avx512", []),
    (",", "\r\n", "avx2", ["--missing", "-1", "--missing", "x", "--target", "z"]),
    ("\t", "\n", "baseline", ["--weights", "w", "--not-missing", "NA", "--label-kind", "classes"]),
    ("|", "\r\n", "avx2", ["--target", "y", "--target", "z"]),
])
def test_runs_give_what_single_records_give(easgd, delimiter, end, isa, options):
    lines, found = awkward_rows(delimiter, len(options)), []
    for name, ending in ("single", 2 * end), ("runs", end):
        Path("a.csv").write_bytes((ending.join(lines) + end).encode())
        environment = os.environ | {"EASGD_ISA": isa}
        x, y, schema = imported(easgd, "a.csv", *options, env=environment)
        Path("shards").rename(name)
        again = imported(easgd, "a.csv", "--like", "single", env=environment)
        notes = easgd.json("show", "a.csv", *options)["notes"]
        found.append((in_order(x, y), in_order(*again[:2]), json.dumps(schema), sorted(notes)))
    assert len(found[0][0]) > 0.9 * ROWS
    for single, runs in zip(*found):
        assert np.array_equal(single, runs)


@pytest.mark.parametrize("flaw, words", [
    ("oops,b,1", "'oops' in column 'a'"),
    ("1.5,b", "2 fields"),
    ("1.5\nb,1", "1 field"),
    ("1.5,b,1,1.5,b,1", "6 fields"),
    ('1.5,"b"c,1', "follows a closing quote"),
    ("1.5,b\r,1", "2 fields"),
])
def test_a_flaw_within_a_run_is_refused_with_its_line(easgd, flaw, words):
    lines = [f"{k / 8},{'bc'[k % 2]},{k % 3}" for k in range(3000)]
    Path("a.csv").write_bytes("\n".join(["a,kind,y", *lines[:1500], flaw, *lines[1500:], ""]).encode())
    assert re.search(f"a.csv:1502: .*{words}", refused(easgd, "a.csv"))
