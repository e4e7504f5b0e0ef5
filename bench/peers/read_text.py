"""Reads CSV with pandas or Polars, LIBSVM with scikit-learn, or Vowpal Wabbit's own text into its cache.

Nothing is shuffled or synced. A reader returns its seconds, and a function that sums |x|.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path

Reading = tuple[float, Callable[[], float]]

WABBIT = ("--quiet", "-b", "20", "--noconstant")


def read_with_pandas(path: Path) -> Reading:
    import pandas
    import pyarrow.csv  # noqa: F401 (loaded before the timing)

    began = time.perf_counter()
    table = pandas.read_csv(path, engine="pyarrow")

    def total() -> float:
        return float(abs(table.drop(columns="y").select_dtypes("number").to_numpy()).sum())

    return time.perf_counter() - began, total


def read_with_polars(path: Path, coding: bool) -> Reading:
    """Its streaming engine was no faster."""
    import polars

    began = time.perf_counter()
    types = polars.scan_csv(path, try_parse_dates=True).collect_schema() if coding else {}
    table = polars.read_csv(path, schema_overrides={
        name: polars.Categorical if kind == polars.String else kind for name, kind in types.items()})

    def total() -> float:
        return float(sum(column.abs().sum() for column in table.drop("y") if column.dtype.is_numeric()))

    return time.perf_counter() - began, total


def read_libsvm(path: Path) -> Reading:
    from sklearn.datasets import load_svmlight_file

    began = time.perf_counter()
    x, _ = load_svmlight_file(path)
    return time.perf_counter() - began, lambda: float(abs(x.data).sum())


def run_wabbit(*arguments: str | Path) -> None:
    from vowpalwabbit import Workspace

    Workspace(arg_list=[*WABBIT, *map(str, arguments)]).finish()


def sum_of_cache(cache: Path) -> float:
    """With every weight at 1, a prediction is the sum of a row, whose values are all positive."""
    sums = cache.with_suffix(".sums")
    run_wabbit("--cache_file", cache, "--passes", "1", "--testonly", "--initial_weight", "1",
               "--min_prediction", "0", "--max_prediction", "1e9", "--predictions", sums)
    return sum(map(float, sums.read_text().split()))


def read_wabbit(paths: list[Path]) -> Reading:
    """A process a core, each of which learns nothing and writes a cache."""
    import vowpalwabbit  # noqa: F401 (loaded before the timing, and before the processes fork)

    caches = [path.with_suffix(".cache") for path in paths]
    jobs = [("--noop", "--data", path, "--kill_cache", "--cache_file", cache)
            for path, cache in zip(paths, caches)]
    with get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        began = time.perf_counter()
        pool.starmap(run_wabbit, jobs)
        return time.perf_counter() - began, lambda: sum(map(sum_of_cache, caches))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=["pyarrow", "polars", "scikit-learn", "wabbit"])
    parser.add_argument("files", type=Path, nargs="+", help="one, or for wabbit several")
    parser.add_argument("--code", action="store_true", help="have Polars code text and read dates")
    parser.add_argument("--sum", action="store_true", help="give the sum of |x| as the quality")
    options = parser.parse_args()
    if options.reader == "wabbit":
        seconds, total = read_wabbit(options.files)
    elif options.reader == "scikit-learn":
        seconds, total = read_libsvm(options.files[0])
    elif options.reader == "polars":
        seconds, total = read_with_polars(options.files[0], options.code)
    else:
        seconds, total = read_with_pandas(options.files[0])
    print(json.dumps({"seconds": seconds, "quality": total() if options.sum else None}))


if __name__ == "__main__":
    main()
