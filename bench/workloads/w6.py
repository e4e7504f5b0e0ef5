"""W6: reading about 300 MB of text. easgd also shuffles the rows and writes and syncs them as shards."""

import io
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from harness import Bench, Case, Report, Side

TEXT_BYTES = 300_000_000

# A maker gives a header, a block of lines that the file repeats, and the sum of the squares of its features.
Block = tuple[str, str, float]


def numbers(style: str) -> Block:
    x = np.random.default_rng(1).normal(size=(20_000, 50))
    text = io.StringIO()
    np.savetxt(text, np.column_stack([x, x[:, 0] > 0]), [style] * 50 + ["%d"], delimiter=",")
    written = np.loadtxt(io.StringIO(text.getvalue()), delimiter=",")[:, :50]
    return ",".join([*(f"x{j}" for j in range(50)), "y"]) + "\n", text.getvalue(), float(np.sum(written**2))


def records() -> Block:
    """Each of the two categories adds 1 to a row's sum of squares once it is one-hot. Names are left out."""
    random = np.random.default_rng(1)
    x = np.round(random.uniform(0, 100, (100_000, 4)), 2)
    cities = random.choice(["Oslo", "New York", "Lima", '"Rome, Italy"'], len(x))
    plans, labels = random.choice(["basic", "premium"], len(x)), random.choice(["yes", "no"], len(x))
    lines = [f"person {i},{a},{b},{cities[i]},{c},{plans[i]},{d},{labels[i]}\n"
             for i, (a, b, c, d) in enumerate(x.tolist())]
    return "name,a,b,city,c,plan,d,y\n", "".join(lines), float(np.sum(x**2)) + 2 * len(x)


def pairs() -> Block:
    """Rows as in W3: 80 draws from 2^20 features of log-uniform popularity."""
    random = np.random.default_rng(1)
    order, lines, squares = random.permutation(1 << 20), [], 0.0
    for label in random.choice(["+1", "-1"], 10_000):
        columns = np.unique(order[(2 ** (20 * random.random(80))).astype(int)]) + 1
        values = np.round(random.random(len(columns)), 6)
        lines.append(label + "".join(f" {j}:{value}" for j, value in zip(columns, values.tolist())) + "\n")
        squares += float(np.sum(values**2))
    return "", "".join(lines), squares


def write(maker: Callable[[], Block], answer: Path, path: Path) -> None:
    header, block, squares = maker()
    repeats = round(TEXT_BYTES / len(block))
    with path.open("w") as file:
        file.writelines([header, *[block] * repeats])
    answer.write_text(json.dumps(squares * repeats))


def check_shards(folder: Path, expected: float, _: Report) -> tuple[None, float]:
    squares = 0.0
    for path in folder.iterdir():
        with h5py.File(path) as file:
            x = file["x"]
            squares += float(np.sum((x["data"] if isinstance(x, h5py.Group) else x)[:] ** 2))
    return None, abs(squares / expected - 1)


def cases(bench: Bench) -> Iterator[Case]:
    pandas = {"pandas": ["c"], "pandas with PyArrow": ["pyarrow"]}
    inputs: list[tuple[str, str, Callable[[], Block], dict[str, list[str]]]] = [
        ("CSV, 6 decimals", "w6-short.csv", partial(numbers, "%.6f"), pandas),
        ("CSV, 17 digits", "w6-long.csv", partial(numbers, "%.17g"), pandas),
        ("CSV with text", "w6-records.csv", records, pandas),
        ("LIBSVM", "w6.libsvm", pairs, {"scikit-learn": []}),
    ]
    shards = bench.folder / "w6-shards"
    for name, file_name, maker, peers in inputs:
        answer = bench.folder / f"{file_name}.json"
        path = bench.made(file_name, partial(write, maker, answer))
        expected = json.loads(answer.read_text())
        work, check = ("import", path, "--out", shards, "--force"), partial(check_shards, shards, expected)
        sides = [Side("easgd", bench.easgd(*work, ranks=bench.cores), check, ours=True),
                 Side("easgd, one process", bench.easgd(*work), check, ours=True),
                 *(Side(peer, bench.peer("read_text.py", path, expected, *peers[peer])) for peer in peers)]
        yield Case(f"W6 {name}", sides, "relative error of the sum of squares", at_most=1e-10)
