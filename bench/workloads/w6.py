"""W6: reading about 300 MB of text. easgd also shuffles the rows and writes and syncs them as shards."""

import io
import json
import os
import shutil
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
from harness import Bench, Case, Report, Side, Word, on_one_core, run_once

TEXT_BYTES = 300_000_000

# A maker gives a header, a block of lines that the file repeats, and the sum of its numbers' sizes.
Block = tuple[str, str, float]


def numbers(style: str) -> Block:
    x = np.random.default_rng(1).normal(size=(20_000, 50))
    text = io.StringIO()
    np.savetxt(text, np.column_stack([x, x[:, 0] > 0]), [style] * 50 + ["%d"], delimiter=",")
    written = np.loadtxt(io.StringIO(text.getvalue()), delimiter=",")[:, :50]
    header = ",".join([*(f"x{j}" for j in range(50)), "y"]) + "\n"
    return header, text.getvalue(), float(np.abs(written).sum())


def records() -> Block:
    """Names that recur, and two short lists of words."""
    random = np.random.default_rng(1)
    x = np.round(random.uniform(0, 100, (100_000, 4)), 2)
    cities = random.choice(["Oslo", "New York", "Lima", '"Rome, Italy"'], len(x))
    plans, labels = random.choice(["basic", "premium"], len(x)), random.choice(["yes", "no"], len(x))
    lines = [f"person {i},{a},{b},{cities[i]},{c},{plans[i]},{d},{labels[i]}\n"
             for i, (a, b, c, d) in enumerate(x.tolist())]
    return "name,a,b,city,c,plan,d,y\n", "".join(lines), float(x.sum())


def orders() -> Block:
    """As a database exports them: CRLF, text in quotes, days, codes, gaps and notes."""
    random = np.random.default_rng(1)
    rows = 200_000
    days = np.datetime64("2019-01-01") + random.integers(1500, size=rows)
    counts, prices = random.integers(1, 30, rows), np.round(random.lognormal(3, 1, rows), 2)
    products, states = random.zipf(1.3, rows) % 5000, random.choice(["open", "paid", "returned", ""], rows)
    notes = random.choice(["", "Leave it at the door, please", 'Marked ""fragile"" by the seller'], rows)
    lines = [f'{days[i]},"SKU-{products[i]}",{counts[i]},{prices[i]},"{states[i]}","{notes[i]}",{i % 3}\r\n'
             for i in range(rows)]
    return "day,product,count,price,state,note,y\r\n", "".join(lines), float(counts.sum() + prices.sum())


def pairs() -> Block:
    """Rows as in W3: 80 draws from 2^20 features of log-uniform popularity."""
    random = np.random.default_rng(1)
    order, lines, total = random.permutation(1 << 20), [], 0.0
    for label in random.choice(["+1", "-1"], 10_000):
        columns = np.unique(order[(2 ** (20 * random.random(80))).astype(int)]) + 1
        values = np.round(random.random(len(columns)), 6)
        lines.append(label + "".join(f" {j}:{value}" for j, value in zip(columns, values.tolist())) + "\n")
        total += float(values.sum())
    return "", "".join(lines), total


def write(header: str, block: str, repeats: int, path: Path) -> None:
    with path.open("w") as file:
        file.writelines([header, *[block] * repeats])


def sum_of_numbers(x: h5py.Dataset | h5py.Group, schema: Report) -> float:
    """Of their sizes, without codes and dates."""
    if isinstance(x, h5py.Group) or not x.dtype.names:
        return float(np.abs(x["data"] if isinstance(x, h5py.Group) else x).sum())
    numeric = [column["name"] for column in schema["table"]["columns"] if column["role"] == "number"]
    decimals = dict(zip(x.dtype.names, x.attrs["decimals"].tolist()))
    return float(sum(np.abs(x[name] / 10.0 ** decimals[name]).sum() for name in numeric))


def check_shards(folder: Path, expected: float, _: Report) -> tuple[None, float]:
    """Then removes them, which is no part of the next run's work."""
    total = 0.0
    for path in folder.iterdir():
        with h5py.File(path) as file:
            total += sum_of_numbers(file["x"], json.loads(file["schema"][()]))
    shutil.rmtree(folder)
    os.sync()
    return None, abs(total / expected - 1)


def peer_side(bench: Bench, name: str, expected: float, *arguments: Word) -> Side:
    """Its values are summed in a run of their own, outside the timing, as ours are."""
    @cache
    def error() -> float:
        checking = Side(name, bench.peer("read_text.py", *arguments, "--sum"))
        return abs(run_once(checking, 1)["quality"] / expected - 1)

    return Side(name, bench.peer("read_text.py", *arguments), lambda said: (said["seconds"], error()))


def table_peers(bench: Bench, path: Path, expected: float) -> list[Side]:
    """Each is fastest when it leaves text as text. The second Polars codes it and reads dates, as we do."""
    sides = [peer_side(bench, "pandas with PyArrow", expected, "pyarrow", path),
             peer_side(bench, "Polars", expected, "polars", path)]
    if path.name in ("w6-records.csv", "w6-orders.csv"):
        sides.append(peer_side(bench, "Polars with categories", expected, "polars", path, "--code"))
    return [*sides, *map(on_one_core, sides)]


def write_for_wabbit(source: Path, part: int, parts: int, path: Path) -> None:
    with source.open() as lines, path.open("w") as file:
        file.writelines(line.replace(" ", " | ", 1) for line in islice(lines, part, None, parts))


def sparse_peers(bench: Bench, path: Path, expected: float) -> list[Side]:
    """Vowpal Wabbit gets the same rows in its own format, already split into a file for each core."""
    files = [bench.made(f"w6-{part}-of-{bench.cores}.vw", partial(write_for_wabbit, path, part, bench.cores))
             for part in range(bench.cores)]
    wabbit = peer_side(bench, "Vowpal Wabbit", expected, "wabbit", *files)
    return [wabbit, on_one_core(wabbit),
            on_one_core(peer_side(bench, "scikit-learn", expected, "scikit-learn", path))]


def cases(bench: Bench) -> Iterator[Case]:
    inputs: list[tuple[str, str, Callable[[], Block]]] = [
        ("CSV, 6 decimals", "w6-short.csv", partial(numbers, "%.6f")),
        ("CSV, 17 digits", "w6-long.csv", partial(numbers, "%.17g")),
        ("CSV with text", "w6-records.csv", records),
        ("CSV with dates", "w6-orders.csv", orders),
        ("LIBSVM", "w6.libsvm", pairs),
    ]
    shards = bench.folder / "w6-shards"
    for name, file_name, maker in inputs:
        header, block, total = maker()
        repeats = round(TEXT_BYTES / len(block))
        path, expected = bench.made(file_name, partial(write, header, block, repeats)), total * repeats
        work, check = ("import", path, "--out", shards, "--force"), partial(check_shards, shards, expected)
        # Vowpal Wabbit holds its values in float32, and prints six digits.
        peers, bound = (sparse_peers, 1e-6) if maker is pairs else (table_peers, 1e-10)
        sides = [Side("easgd", bench.easgd(*work, ranks=bench.cores), check, ours=True),
                 on_one_core(Side("easgd", bench.easgd(*work), check, ours=True)),
                 *peers(bench, path, expected)]
        yield Case(f"W6 {name}", sides, "relative error of the sum of |x|", at_most=bound)
