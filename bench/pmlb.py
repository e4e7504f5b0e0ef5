"""The tables of PMLB (Olson et al. 2017), as two sets that share no family of tables.

A folder holds NAME/NAME.tsv.gz, with a column `target`, and NAME/metadata.yaml, which gives the task.
"""

import csv
import gzip
import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SETS = ("tuning", "report")
FEWEST_ROWS, MOST_ROWS, MOST_COLUMNS = 100, 20_000, 1001
MOST_CELLS = 1_000_000  # bounds the time of the peer's cross-validation on wide tables
MOST_OF_A_FAMILY = 3
FOLDS = 5  # of the peer's cross-validation, each of which needs a row of every class

# Tables that hold the same data under names that start otherwise.
ALIASES = {
    "auto": "autoprice",
    "breast": "wdbc",
    "chess": "kr",
    "cmc": "contraceptive",
    "colic": "horse",
    "cpu": "machine",
    "credit": "australian buggycrx crx german",
    "diabetes": "pima",
    "dna": "splice",
    "flare": "solar",
    "fri": "fried",
    "glass": "fglass",
    "heart": "cleve cleveland hungarian",
    "mushroom": "agaricus",
    "pwlinear": "dplanes",
    "satimage": "satellite",
    "spect": "spectf",
    "thyroid": "allbp allhyper allhypo allrep ann dis hypothyroid",
    "vote": "votes",
}
FAMILY_OF_ALIAS = {alias: family for family, aliases in ALIASES.items() for alias in aliases.split()}


@dataclass
class Table:
    name: str
    source: Path
    classes: bool  # whether the task is classification


def digest(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big")


def family_of(name: str) -> str:
    """The first word that is not the name of a collection: fri for 581_fri_c3_500_25."""
    word = re.findall("[a-z]+", re.sub("analcatdata|bng|prnn|house(?=_votes)", "", name.lower()))[0]
    return str(FAMILY_OF_ALIAS.get(word, word))


def has_usable_shape(source: Path) -> bool:
    with gzip.open(source, "rt") as file:
        columns = next(file).count("\t")
        return columns <= MOST_COLUMNS and sum(1 for _ in islice(file, FEWEST_ROWS)) == FEWEST_ROWS


def all_tables(folder: Path) -> Iterator[Table]:
    for metadata in sorted(folder.glob("*/metadata.yaml")):
        name = metadata.parent.name
        source = metadata.with_name(f"{name}.tsv.gz")
        if source.exists() and has_usable_shape(source):
            task = re.search(r"^task: *classification", metadata.read_text(errors="replace"), re.MULTILINE)
            yield Table(name, source, task is not None)


def tables_of_set(folder: Path, which: str) -> list[Table]:
    """Hashes of the names decide both a family's set and the tables that stand for it."""
    families: dict[str, list[Table]] = {}
    for table in sorted(all_tables(folder), key=lambda table: digest(table.name)):
        families.setdefault(family_of(table.name), []).append(table)
    return [table for family, members in sorted(families.items()) if SETS[digest(family) % 2] == which
            for table in members[:MOST_OF_A_FAMILY]]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the path's place once it is whole, so that several runs can share a cache."""
    draft = path.with_name(f"partial-{os.getpid()}-{path.name}")
    yield draft
    draft.replace(path)


def write_csv(path: Path, rows: Sequence[Sequence[str]]) -> None:
    with replacing(path) as draft, draft.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def write_split(table: Table, folder: Path) -> None:
    """train.csv has 75% of the rows, with the target last. The rest are test.csv and test-target.csv."""
    with gzip.open(table.source, "rt") as file:
        header, *lines = file.read().splitlines()
    names = header.split("\t")
    target = max(place for place, name in enumerate(names) if name == "target")
    header = "\t".join("feature" if name == "target" and place != target else name
                       for place, name in enumerate(names))

    def cells(line: str) -> list[str]:
        row = line.split("\t")
        return [*row[:target], *row[target + 1:], row[target]]

    order = np.random.default_rng(digest(table.name)).permutation(len(lines))
    rows = [cells(lines[index]) for index in order[:min(MOST_ROWS, MOST_CELLS // len(names))]]
    cut = len(rows) * 3 // 4
    train, test = rows[:cut], rows[cut:]
    if table.classes:
        counts = Counter(row[-1] for row in train)
        train, test = ([row for row in part if counts[row[-1]] >= FOLDS] for part in (train, test))
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(folder / "test.csv", [row[:-1] for row in [cells(header), *test]])
    write_csv(folder / "test-target.csv", [row[-1:] for row in [cells(header), *test]])
    write_csv(folder / "train.csv", [cells(header), *train])


def read_numbers(path: Path) -> Array:
    """A missing cell is NaN."""
    with path.open(newline="") as file:
        rows = islice(csv.reader(file), 1, None)
        return np.array([[np.nan if cell in ("", "NA") else float(cell) for cell in row] for row in rows])


def read_test_target(folder: Path) -> Array:
    return read_numbers(folder / "test-target.csv")[:, 0]


def read_split(folder: Path) -> tuple[Array, Array, Array, Array]:
    """The features and target for training, then those for testing."""
    train = read_numbers(folder / "train.csv")
    return train[:, :-1], train[:, -1], read_numbers(folder / "test.csv"), read_test_target(folder)
