"""Reads a CSV file with pandas or a LIBSVM file with scikit-learn: read_text.py FILE SUM_OF_SQUARES [ENGINE].

Only the reading is timed: nothing is coded, shuffled or written.
"""

import json
import sys
import time


def read_table(path: str, engine: str) -> tuple[float, float]:
    import pandas

    categories = {"city", "plan", "y"} & set(pandas.read_csv(path, nrows=0).columns)
    began = time.perf_counter()
    table = pandas.read_csv(path, engine=engine, dtype=dict.fromkeys(categories, "category"))
    seconds = time.perf_counter() - began
    features = table.drop(columns="y")
    one_hot = features.select_dtypes("category").notna().to_numpy().sum()
    return seconds, float((features.select_dtypes("number").to_numpy() ** 2).sum() + one_hot)


def read_libsvm(path: str) -> tuple[float, float]:
    from sklearn.datasets import load_svmlight_file

    began = time.perf_counter()
    x, _ = load_svmlight_file(path)
    return time.perf_counter() - began, float((x.data**2).sum())


def main() -> None:
    path, expected = sys.argv[1], float(sys.argv[2])
    seconds, squares = read_table(path, sys.argv[3]) if path.endswith(".csv") else read_libsvm(path)
    print(json.dumps({"seconds": seconds, "quality": abs(squares / expected - 1)}))


if __name__ == "__main__":
    main()
