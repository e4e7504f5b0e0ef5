"""Holds src/ to its structure: who may include whom, call MPI, call HDF5, print and exit; names; sizes.

Each check takes the sources as {path below src/: text} and yields what breaks its rule.
"""

import graphlib
import posixpath
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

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

# What only the paths with these beginnings may do, and the code that does it.
PRIVILEGES = [
    (("comm/",), "call MPI", r"\bP?MPI_[A-Z][a-z]\w*\s*\("),
    (("formats/hdf5/", "runfile/archive"), "call HDF5", r"\bH5[A-Z]{0,2}[a-z]\w*\s*\("),
    (("cli/",), "print", r"\b(?:(?:v?printf|puts|putchar|perror)\s*\(|std(?:out|err)\b)"),
    (("cli/",), "exit", r"\b(?:exit|abort)\s*\("),
]

WITHOUT_MPI = ("model/", "kernel/", "predict/model_config.", "api/model/")
PER_PRECISION_TYPES = {"real", "real_bits"}
MAX_FOLDER_LINES = 4500

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)', re.MULTILINE)
ATTRIBUTE = re.compile(r"__attribute__\s*\(\(.*\)\)")
TAG_DEFINITION = re.compile(r"\b(?:struct|union|enum)\s+(\w+)\s*\{")
INNERMOST_BRACES = re.compile(r"\{[^{}]*\}")


def read_tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in sorted(folder.rglob("*"))
            if path.is_file()}


def code_of(text):
    return COMMENT_OR_LITERAL.sub(" ", text)


def includes_from_below(sources):
    for path, text in sources.items():
        folder = path.split("/")[0]
        if folder not in ROW_OF:
            yield f"{path} is in a folder that has no row"
            continue
        for target in (name.split("/")[0] for name in INCLUDE.findall(text) if "/" in name):
            if target == ".." or (target != folder and ROW_OF.get(target, -1) >= ROW_OF[folder]):
                yield f"{path} includes {target}/, which is not above {folder}/"


def calls_without_privilege(sources):
    for path, text in sources.items():
        for owners, action, pattern in PRIVILEGES:
            if not path.startswith(owners):
                for use in sorted(set(re.findall(pattern, code_of(text)))):
                    yield f"{path} has `{use}`, but only {' and '.join(owners)} may {action}"


def included_files(path, sources):
    for name in INCLUDE.findall(sources.get(path, "")):
        sibling = posixpath.join(posixpath.dirname(path), name)
        yield sibling if sibling in sources else name


def include_cycles(sources):
    """A module is a .c file with its .h."""
    uses = defaultdict(set)
    for path in sources:
        module = re.sub(r"\.[ch]$", "", path)
        uses[module] |= {re.sub(r"\.[ch]$", "", name) for name in included_files(path, sources)}
        uses[module].discard(module)
    while True:
        try:
            return graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield " includes ".join(cycle)
            uses[cycle[0]].remove(cycle[1])


def typedef_names(code):
    """Leaves out `typedef struct a a;`, which only declares the type that the tag defines."""
    for start in re.finditer(r"\btypedef\b", code):
        rest = code[start.end():]
        while "{" in (declaration := rest.partition(";")[0]):
            rest = INNERMOST_BRACES.sub(" @ ", rest, count=1)
        if not re.fullmatch(r"\s*(?:struct|union|enum)\s+(\w+)\s+(?:@\s+)?\1\s*", declaration):
            yield re.search(r"(\w+)\s*(?:[()[]|$)", re.sub(r"\(\s*\*", " ", declaration))[1]


def types_defined_twice(sources):
    places = defaultdict(list)
    for path, text in sources.items():
        code = ATTRIBUTE.sub(" ", code_of(text))
        for name in [*TAG_DEFINITION.findall(code), *typedef_names(code)]:
            places[name].append(path)
    for name, paths in places.items():
        if len(paths) > 1 and name not in PER_PRECISION_TYPES:
            yield f"`{name}` is defined in {' and '.join(paths)}"


def oversized_folders(sources):
    lines = Counter()
    for path, text in sources.items():
        lines[posixpath.dirname(path)] += text.count("\n")
    for folder, count in lines.items():
        if count > MAX_FOLDER_LINES:
            yield f"{folder}/ has {count} lines of its own, and the limit is {MAX_FOLDER_LINES}"


def mpi_where_predicting_needs_none(sources):
    files = read_tree(ROOT / "include") | sources
    for path in sources:
        if path.startswith(WITHOUT_MPI):
            chains, seen = [[path]], {path}
            for chain in chains:
                for name in sorted(set(included_files(chain[-1], files)) - seen):
                    seen.add(name)
                    chains.append(chain + [name])
            yield from (" includes ".join(chain) for chain in chains if chain[-1] == "mpi.h")


@pytest.mark.parametrize("check", [includes_from_below, calls_without_privilege, include_cycles,
                                   types_defined_twice, oversized_folders, mpi_where_predicting_needs_none])
def test_the_source_has_no(check):
    sources = read_tree(ROOT / "src")
    assert sources
    found = list(check(sources))
    assert not found, "\n".join(found)


def including(*names):
    return "".join(f'#include "{name}"\n' for name in names)


@pytest.mark.parametrize("check, sources, count", [
    (includes_from_below, {"data/a.c": including("runfile/archive.h")}, 1),
    (includes_from_below, {"model/a.c": including("optim/optimizer.h")}, 1),
    (includes_from_below, {"base/a.c": including("../cli/command.h")}, 1),
    (includes_from_below, {"misc/a.c": ""}, 1),
    (includes_from_below, {"search/a.c": including("train/train.h", "search/grid.h", "sys/stat.h")}, 0),

    (calls_without_privilege, {"engine/a.c": "MPI_Barrier(world);"}, 1),
    (calls_without_privilege, {"engine/a.c": "void f(MPI_Comm handle); /* MPI_Barrier(world) */"}, 0),
    (calls_without_privilege, {"formats/npy.c": "H5Fopen(path); H5open();", "runfile/a.c": "H5open();"}, 3),
    (calls_without_privilege, {"formats/hdf5/a.c": "H5open();", "runfile/archive_read.c": "H5open();"}, 0),
    (calls_without_privilege, {"train/a.c": 'printf("a"); fputs("b", stderr); exit(1);'}, 3),
    (calls_without_privilege, {"train/a.c": 'snprintf(line, 9, "puts(stdout)"); _exit(1);'}, 0),

    (include_cycles, {"x/a.c": including("x/b.h"), "x/a.h": "", "x/b.c": including("x/a.h")}, 1),
    (include_cycles, {"x/a.h": including("b.h"), "x/b.h": including("c.h"), "x/c.h": including("a.h")}, 1),
    (include_cycles, {"x/a.c": including("x/a.h", "x/b.h"), "x/a.h": including("x/b.h"), "x/b.h": ""}, 0),

    (types_defined_twice, {"a.c": "typedef struct { union { int i; }; } t;", "b.c": "enum t { A };"}, 1),
    (types_defined_twice, {"a.c": "struct t { int i; };", "b.c": "typedef struct t { int i; } t;"}, 1),
    (types_defined_twice, {"a.c": "typedef int (*t)(int i);", "b.c": "typedef void t(int j);"}, 1),
    (types_defined_twice, {"a.c": "typedef int t[4];", "b.c": "typedef int t __attribute__((packed));"}, 1),
    (types_defined_twice, {"a.h": "typedef struct t t;", "a.c": "struct t { int i; }; /* struct t { */"}, 0),
    (types_defined_twice, {"a.h": "typedef float real;\ntypedef double real;"}, 0),

    (oversized_folders, {"x/a.c": "\n" * 4000, "x/b.c": "\n" * 501}, 1),
    (oversized_folders, {"x/a.c": "\n" * 4500, "x/y/b.c": "\n" * 501}, 0),

    (mpi_where_predicting_needs_none, {"model/a.c": including("x/b.h"), "x/b.h": "#include <mpi.h>"}, 1),
    (mpi_where_predicting_needs_none, {"predict/model_config.h": including("easgd.h")}, 1),
    (mpi_where_predicting_needs_none, {"kernel/a.c": including("math.h"), "comm/b.h": "#include <mpi.h>"}, 0),
])
def test_the_checks_catch_what_they_should(check, sources, count):
    assert len(list(check(sources))) == count
