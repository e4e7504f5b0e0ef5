"""Reads CSV with pandas, LIBSVM with scikit-learn, or Vowpal Wabbit's own text into its cache.

Nothing is coded, shuffled or synced. A reader returns its seconds, and a function that sums |x|.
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


def read_table(path: Path, engine: str) -> Reading:
    import pandas

    with path.open() as file:
        categories = {"city", "plan", "y"} & set(file.readline().strip().split(","))
    began = time.perf_counter()
    table = pandas.read_csv(path, engine=engine, dtype=dict.fromkeys(categories, "category"))

    def total() -> float:
        features = table.drop(columns="y")
        one_hot = features.select_dtypes("category").notna().to_numpy().sum()
        return float(abs(features.select_dtypes("number").to_numpy()).sum() + one_hot)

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
    parser.add_argument("reader", choices=["pandas", "pyarrow", "scikit-learn", "wabbit"])
    parser.add_argument("files", type=Path, nargs="+", help="one, or for wabbit several")
    parser.add_argument("--sum", action="store_true", help="give the sum of |x| as the quality")
    options = parser.parse_args()
    if options.reader == "wabbit":
        seconds, total = read_wabbit(options.files)
    elif options.reader == "scikit-learn":
        seconds, total = read_libsvm(options.files[0])
    else:
        seconds, total = read_table(options.files[0], "c" if options.reader == "pandas" else "pyarrow")
    print(json.dumps({"seconds": seconds, "quality": total() if options.sum else None}))


if __name__ == "__main__":
    main()
