"""Rows that a scan kept are those that parsing the text again gives, which is what happens under --memory."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from shard_reading import refused

ROWS = 14000


def save(name, labels, seed=1, flaw=None):
    """Over 1 MiB, so that ranks share its scan."""
    random = np.random.default_rng(seed)

    def sometimes(text, cells):
        return np.where(random.random(ROWS) < 0.01, text, np.asarray(cells).astype(str))

    columns = {"price": sometimes("NA", np.round(random.normal(size=ROWS), 2)),
               "count": sometimes("1e2", np.arange(ROWS) // 9 * random.integers(9, size=ROWS)),
               "exact": random.normal(size=ROWS),
               "city": sometimes('"Rome,\n""Italy"""', random.choice(["Oslo", '"Oslo"', "OSLO", ""], ROWS)),
               "shop": [f"shop {k}" for k in random.integers(900, size=ROWS)],
               "day": sometimes("", np.datetime64("2019-01-01") + random.integers(900, size=ROWS)),
               "note": [f"note number {k} of the file {name}" for k in range(ROWS)],
               "y": sometimes("", random.choice(["yes", "no"], ROWS) if labels == "classes"
                              else np.round(random.normal(size=ROWS), 5))}
    lines = [",".join(map(str, row)) for row in [columns, *zip(*columns.values())]]
    if flaw:
        lines[9000] = flaw
    Path(name).write_text("\n".join(lines) + "\n")
    return name


def contents(easgd, *arguments, **options):
    easgd.run("import", *arguments, "--out", "rows.h5", "--force", **options)
    with h5py.File("rows.h5") as file:
        return file["x"][:].tobytes(), file["y"][:].tobytes(), file["schema"][()]


@pytest.mark.parametrize("labels, ranks", [("classes", 0), ("targets", 3)])
def test_shards_are_the_same(easgd, labels, ranks):
    files = save("a.csv", labels), save("b.csv", labels, seed=2)
    assert contents(easgd, *files, ranks=ranks) == contents(easgd, *files, "--memory", 100)


def test_training_and_prediction_are_the_same(easgd):
    said = []
    for limit in [], ["--memory", 200]:
        easgd.run("train", save("a.csv", "targets"), "--model", "mlp", "--steps", 20, "--force", *limit)
        said.append(easgd.run("predict", "run.h5", save("b.csv", "targets", seed=2), *limit).stdout)
    assert said[0] == said[1] and len(said[0].split()) == ROWS + 1


@pytest.mark.parametrize("flaw, words", [
    ("oops,1,1,Oslo,shop 1,2019-01-01,a,yes", "'oops' in column 'price'"),
    ("1,1,1,Oslo,shop 1,2019-02-30,a,yes", "'2019-02-30' in column 'day'")])
def test_a_flaw_is_refused_with_its_line(easgd, flaw, words):
    line = Path(save("a.csv", "classes", flaw=flaw)).read_text().splitlines().index(flaw) + 1
    assert f"a.csv:{line}: {words}" in refused(easgd, "a.csv")
