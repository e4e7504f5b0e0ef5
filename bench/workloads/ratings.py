"""Ratings: --model factors with no other option, on MovieLens-100k's split u1 and on 20 million rows."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness import RUN, Bench, Case, Report, Side, Unavailable, Word, on_one_core, run_json
from networks import work_seconds


def read_run(said: Report) -> tuple[float, float]:
    return work_seconds(said), said["validation_rmse"]


def read_training(said: Report) -> tuple[float, float]:
    return said["train_seconds"], said["validation_rmse"]


def ours(bench: Bench, name: str, train: Path, test: Path, *options: Word) -> Side:
    """The validation rows play no part in a factorisation machine's choices."""
    command = bench.easgd("train", train, "--validate", test, "--model", "factors", *options, "--seed", RUN,
                          "--out", bench.folder / "ratings-run.h5", "--force")
    return Side(name, command, read_run, ours=True)


def as_table(bench: Bench, source: Path) -> Path:
    def write(path: Path) -> None:
        rows = (",".join(line.split()[:3]) + "\n" for line in source.read_text().splitlines())
        path.write_text("user,item,rating\n" + "".join(rows))

    return bench.made(source.name + ".csv", write)


def movielens(bench: Bench) -> Case:
    logs = bench.movielens / "u1.base", bench.movielens / "u1.test"
    if not logs[0].exists():
        raise Unavailable(f"{logs[0]} is missing: set --movielens")
    train, test = (as_table(bench, log) for log in logs)

    # Each peer has the quickest settings of a grid that reach the quality on the test rows.
    surprise = bench.peer("ratings_surprise.py", train, test, "--rank", 32, "--epochs", 12, "--lr", 0.028,
                          "--l2", 0.06, "--seed", RUN, python="ratings")
    libmf: list[Word] = [bench.pythons["ratings"].with_name("Rscript"), "--default-packages=methods"]
    libmf += bench.peer("ratings_libmf.R", train, test, 24, 6, 0.14, 0.075, python="ratings")[1:]
    plain = ours(bench, "easgd", train, test)
    sides = [plain, replace(plain, name="easgd, without counting its trials", read=read_training),
             ours(bench, "easgd, with the times", *logs, "--target", 3),
             Side("LIBMF", [*libmf, 1, 10, RUN]), Side("Surprise", surprise)]
    return Case("Ratings MovieLens-100k u1",
                [*map(on_one_core, sides), Side("LIBMF", [*libmf, bench.cores, 5, RUN])], "test RMSE",
                at_most=0.930)


def generated(bench: Bench, name: str, rows: int, part: int) -> Path:
    return bench.made(name, lambda path: run_json(bench.easgd(
        "generate", "ratings", "--users", 100_000, "--items", 20_000, "--rows", rows, "--part", part,
        "--out", path)))


def cases(bench: Bench) -> Iterator[Case]:
    yield movielens(bench)
    test = generated(bench, "ratings-test.csv", 200_000, 1)
    sides = [ours(bench, f"easgd, from {kind}", generated(bench, name, 20_000_000, 0), test)
             for kind, name in (("CSV", "ratings.csv"), ("shards", "ratings.h5"))]
    yield Case("Ratings 20 million", sides, "test RMSE, over a noise of 0.5", at_most=0.525)
