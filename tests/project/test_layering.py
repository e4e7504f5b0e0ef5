"""Holds src/ to its layers: who may include whom, call MPI, call HDF5, print and exit."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2] / "src"

# A folder includes only itself and the folders in rows above its own.
ROWS = [
    ["base"],
    ["options", "kernel", "comm"],
    ["data"],
    ["formats", "model", "optim"],
    ["runfile"],
    ["dataset", "engine"],
    ["predict", "generate"],
    ["train", "solve", "report"],
    ["search"],
    ["api", "cli"],
]
ROW_OF = {folder: number for number, row in enumerate(ROWS) for folder in row}

# What one folder alone may do, and the code that does it.
PRIVILEGES = [
    ("comm", "call MPI", r"\bP?MPI_[A-Z][a-z]\w*\s*\("),
    ("io", "call HDF5", r"\bH5[A-Z]{0,2}[a-z]\w*\s*\("),
    ("cli", "print", r"\b(?:(?:v?printf|puts|putchar|perror)\s*\(|std(?:out|err)\b)"),
    ("cli", "exit", r"\b(?:exit|abort)\s*\("),
]

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([\w.]+)/', re.MULTILINE)


def violations(folder, text):
    for target in INCLUDE.findall(text):
        if target == ".." or (target != folder and ROW_OF.get(target, -1) >= ROW_OF[folder]):
            yield f"includes {target}/, which is not above {folder}/"
    code = COMMENT_OR_LITERAL.sub(" ", text)
    for owner, action, pattern in PRIVILEGES:
        if folder != owner:
            for use in re.findall(pattern, code):
                yield f"has `{use}`, but only {owner}/ may {action}"


def test_every_folder_has_a_row():
    assert {path.name for path in SOURCE.iterdir()} <= set(ROW_OF)


def test_the_source_keeps_to_its_layers():
    files = sorted(path for path in SOURCE.rglob("*") if path.is_file())
    assert files
    found = [f"src/{path.relative_to(SOURCE)} {violation}" for path in files
             for violation in violations(path.relative_to(SOURCE).parts[0], path.read_text())]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("folder, text, count", [
    ("data", '#include "runfile/archive.h"', 1),
    ("model", '#include "optim/optimizer.h"', 1),
    ("base", '#include "../cli/command.h"', 1),
    ("search", '#include "train/train.h"\n#include "search/grid.h"\n#include <sys/stat.h>', 0),
    ("engine", "MPI_Barrier(world);", 1),
    ("engine", "void f(MPI_Comm handle); /* MPI_Barrier(world) */", 0),
    ("report", "H5Fopen(path); H5open();", 2),
    ("train", 'printf("a"); fputs("b", stderr); exit(1);', 3),
    ("train", 'snprintf(line, 9, "puts(stdout)"); _exit(1);', 0),
])
def test_the_rules_catch_what_they_should(folder, text, count):
    assert len(list(violations(folder, text))) == count
