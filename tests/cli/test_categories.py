"""Categories are held as codes, and every model still fits what their indicator features would give."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from shard_reading import imported, refused, stored_rows

FIXTURES = Path(__file__).parents[1] / "fixtures"


def save(name="a.csv", /, **columns):
    lines = [",".join(map(str, row)) for row in zip(*map(list, columns.values()))]
    Path(name).write_text("\n".join([",".join(columns), *lines]) + "\n")
    return name


def words(codes):
    return [f"w{code:06}" for code in codes]


def schema_of(path):
    with h5py.File(path) as file:
        return json.loads(file["schema" if "schema" in file else "model/schema"][()])


def columns_of(path):
    return {column["name"]: column for column in schema_of(path)["table"]["columns"]}


def coefficients(path="run.h5"):
    with h5py.File(path) as run:
        return np.column_stack([run["model/coefficients"][:], run["model/intercept"][:]])


def predictions(easgd, data, run="run.h5"):
    return np.array(easgd.run("predict", run, data).stdout.split()[1:], float)


@pytest.fixture
def ratings(easgd):
    """Saves a.csv, with 500 users, 300 items and a meter of large mean. Gives its design and ratings."""
    random, rows = np.random.default_rng(1), 36000
    user, item = random.permutation(rows) % 500, random.permutation(rows) % 300
    meter = 1_700_000_000 + random.integers(0, 10000, rows)
    y = random.normal(size=500)[user] + random.normal(size=300)[item] + (meter - 1.7e9) / 5000
    y = np.round(y + 0.1 * random.normal(size=rows), 4)
    save(user_id=user + 1000, item=words(item), meter=meter, rating=y)
    ones = scipy.sparse.identity(500, format="csr")
    return scipy.sparse.hstack([ones[user], ones[item, :300], meter[:, None]], "csr"), y


def test_a_shard_holds_a_code_for_a_category_and_marks_missing_numbers(easgd):
    save(size=["1", "", "5", "3"] * 3, city=["Oslo", "Bern", "", "Oslo"] * 3, y=np.arange(12) / 2)
    easgd.run("import", "a.csv", "--out", "a.h5")
    save("new.csv", size=[2], city=["Rome"], y=[0.5])
    easgd.run("import", "new.csv", "--like", "a.h5", "--out", "new.h5")
    with h5py.File("a.h5") as shard, h5py.File("new.h5") as new:
        assert shard.attrs["shard_version"] == schema_of("a.h5")["schema_version"] == 3
        rows = stored_rows(shard)[np.argsort(shard["y"])]
        assert rows[:4].tolist() == [[1, 0, 2], [3, 1, 1], [5, 0, 0], [3, 0, 2]]
        assert stored_rows(new).tolist() == [[2, 0, 3]]
    easgd.run("train", "a.h5", "--trace-parameters")
    with h5py.File("run.h5") as run:
        assert json.loads(run["model"].attrs["parameter_names"]) == [
            "size", "size is missing", "city=", "city=Bern", "city=Oslo", "intercept"]


@pytest.mark.parametrize("common, each, kept", [(26, 20, 32), (40, 20, 42), (40, 6, 44), (40, 2, 45),
                                                (40, 1, 46)])
def test_levels_are_rare_by_their_rows_and_by_the_average(easgd, common, each, kept):
    """Beside the common levels, six have 1 to 6 rows."""
    codes = np.repeat(np.arange(common + 6), [each] * common + [1, 2, 3, 4, 5, 6])
    x, _, schema = imported(easgd, save(city=words(codes), y=codes / 2), "--categorical", "city")
    column = schema["table"]["columns"][0]
    assert len(column["levels"]) == kept and column.get("pooled", False) == (kept < common + 6)
    assert x.sum() == len(x)


def test_rare_and_new_levels_share_what_the_rare_ones_taught(easgd):
    codes = np.concatenate([np.arange(400) % 40, np.arange(100, 120)])
    easgd.run("train", save(city=words(codes), y=np.where(codes < 40, codes / 10, 7.5)), "--l2", 0)
    done = easgd.run("predict", "run.h5", save("new.csv", city=words([3, 105, 999]), other=[1, 2, 3]))
    assert np.array(done.stdout.split()[1:], float) == pytest.approx([0.3, 7.5, 7.5], abs=1e-4)
    assert "2 cells hold a value that was rare or not seen in training" in done.stderr


def test_identifiers_are_categories_if_they_recur(easgd):
    row = np.arange(6000)
    save(order_id=row * 7, movieId=row % 1500, user=row % 20, paid=row % 30, shop=words(row % 2000),
         name=words(row), price_id=row % 9 / 2, y=row / 2)
    easgd.run("import", "a.csv", "--out", "a.h5")
    found = {name: len(column.get("levels", [])) or column["role"]
             for name, column in columns_of("a.h5").items()}
    assert found == {"order_id": "dropped", "movieId": 1500, "user": 20, "paid": "number", "shop": 2000,
                     "name": "dropped", "price_id": "number", "y": "label"}
    easgd.run("import", "a.csv", "--numeric", "user", "--out", "b.h5")
    assert columns_of("b.h5")["user"]["role"] == "number"


def test_identifiers_that_differ_in_case_stay_apart(easgd):
    names, y = ["aB3x", "Ab3X", "aB3x", "q7Zk"] * 3, [1.5, 2.5, 1.5, 4.5] * 3
    easgd.run("train", save(video_id=names, title=names, y=y), "--l2", 0)
    assert [len(columns_of("run.h5")[name]["levels"]) for name in ("video_id", "title")] == [3, 2]
    assert predictions(easgd, "a.csv") == pytest.approx(y, abs=1e-4)


def test_more_levels_than_a_first_scan_keeps(easgd):
    row = np.arange(300000)
    save(shop=words(row % 150000), name=words(row), y=row % 150000 % 5 + 0.5)
    easgd.run("import", "a.csv", "--out", "alone.h5")
    easgd.run("import", "a.csv", "--out", "shards", "--shards", 3, ranks=2)
    assert schema_of("alone.h5") == schema_of("shards/shard-00002.h5")
    columns = columns_of("alone.h5")
    assert columns["shop"]["joined_levels"].split("\x1f") == [*words(range(150000)), ""]
    assert columns["name"]["role"] == "dropped"
    easgd.run("train", "shards", "--l2", 0, "--epochs", 1, "--refine", "yes")
    new = save("new.csv", shop=["w149999", "W000001", "none"], name=list("abc"))
    assert predictions(easgd, new) == pytest.approx([4.5, 1.5, 2.5], abs=0.1)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_few_levels_give_the_model_of_their_indicators(easgd, classes):
    random = np.random.default_rng(classes)
    city, age = random.integers(0, 8, 200), np.round(random.normal(40, 9, 200), 1)
    y = city % 3 + age / 9 + random.normal(size=200)
    y = np.digitize(y, [5, 6][:classes - 1]) if classes else y
    np.save("x.npy", np.column_stack([np.eye(8)[city], age]))
    np.save("y.npy", y)
    coded = easgd.json("train", save(city=words(city), age=age, y=y))
    plain = easgd.json("train", "x.npy", "y.npy", "--out", "plain.h5")
    assert all(coded[key] == plain[key] for key in ("l2", "lr", "precondition", "steps"))
    assert coefficients() == pytest.approx(coefficients("plain.h5"), abs=1e-9)


@pytest.mark.parametrize("source, options, ranks", [("a.csv", [], 0), ("shards", ["--memory", 1], 3)])
def test_many_levels_beside_a_large_mean_give_least_squares(easgd, ratings, source, options, ranks):
    x, y = ratings
    easgd.run("import", "a.csv", "--out", "shards")
    easgd.run("train", source, *options, "--validate", "a.csv", ranks=ranks)
    centred = scipy.sparse.hstack([x[:, :-1], (x[:, -1].toarray() - 1.7e9) / 1e4])
    best = centred @ scipy.sparse.linalg.lsqr(centred, y, atol=1e-12, btol=1e-12)[0]
    found = predictions(easgd, "a.csv")
    assert schema_of("run.h5")["sparse"] and found == pytest.approx(best, abs=2e-3)
    weights = coefficients()[0]
    assert x @ weights[:-1] + weights[-1] == pytest.approx(found, abs=1e-4)
    stranger = save("new.csv", user_id=[1], item=["new"], meter=[1_700_005_000])
    assert predictions(easgd, stranger) == pytest.approx(y.mean(), abs=0.1)


def test_a_sparse_model_resumes_and_is_a_warm_start(easgd, ratings):
    easgd.run("train", "a.csv", "--epochs", 1, "--l2", 0)
    longer = easgd.json("train", "a.csv", "--resume", "--epochs", 5, ranks=3)
    lines = Path("a.csv").read_text().splitlines()
    Path("b.csv").write_text("\n".join(lines[:1] + lines[1:][::-1]))
    tuned = easgd.json("train", "b.csv", "--warm-start", "run.h5", "--lr", 1e-9, "--steps", 1, "--out=b.h5")
    assert tuned["train_loss"] == pytest.approx(longer["train_loss"], rel=1e-3)


def test_classes_of_many_levels_choose_a_penalty(easgd):
    random = np.random.default_rng(1)
    shop, meter = random.integers(0, 1000, 8000), random.normal(size=8000)
    chance = 1 / (1 + np.exp(-random.normal(size=1000)[shop] - meter))
    save(shop=words(shop), meter=np.round(2e9 + 100 * meter), y=(random.random(8000) < chance).astype(int))
    chosen = easgd.json("train", "a.csv", "--holdout", 0.25)
    without = easgd.json("train", "a.csv", "--holdout", 0.25, "--ignore", "shop", "--force")
    assert chosen["l2"] > 0 and chosen["validation_loss"] < without["validation_loss"] - 0.01


@pytest.mark.parametrize("code", [-1, 0.5, 3, 1e30])
def test_a_shard_with_an_impossible_code_is_refused(easgd, code):
    easgd.run("import", save(city=["Oslo", "Bern"] * 5, y=np.arange(10) / 2), "--out", "packed.h5")
    easgd.run("import", "packed.h5", "--out", "a.h5")
    with h5py.File("a.h5", "r+") as shard:
        shard["x"][4, 0] = code
    assert "for the category 'city', whose codes are" in easgd.refusal("train", "a.h5", ranks=2 * (code == 3))


def test_shards_must_mark_the_missing_cells_that_training_did(easgd):
    easgd.run("import", save(size=[1, "", 3, 4], y=[0.5, 1, 2, 3]), "--out", "gaps.h5")
    easgd.run("import", save(size=[1, 2, 3, 4], y=[0.5, 1, 2, 3]), "--out", "full.h5")
    assert "import it with --like" in refused(easgd, "gaps.h5", "full.h5")
    easgd.run("train", "gaps.h5")
    assert "does not mark the missing cells of 'size'" in easgd.refusal("predict", "run.h5", "full.h5")
    easgd.run("train", "full.h5", "--force")
    assert easgd.json("predict", "run.h5", "gaps.h5")["rows"] == 4


@pytest.mark.parametrize("model", ["released", "linear", "mlp"])
def test_released_and_coded_shards_serve_every_model(easgd, model):
    shutil.copytree(FIXTURES / "format-1", ".", dirs_exist_ok=True)
    easgd.run("import", "rows.csv", "--out", "coded.h5")
    easgd.run("import", "rows.csv", "--like", "shards", "--out", "like.h5")
    assert schema_of("coded.h5")["coded"] and schema_of("like.h5")["schema_version"] == 1
    if model != "released":
        easgd.run("train", "coded.h5", "--model", model, "--epochs", 5, "--force")
    losses = [easgd.json("predict", "run.h5", data)["loss"] for data in ("rows.csv", "coded.h5", "shards")]
    assert losses == pytest.approx([losses[0]] * 3, rel=1e-5)
    assert "other columns or categories" in refused(easgd, "shards", "coded.h5")


def test_legacy_reading_has_no_codes_pools_or_indicators(easgd):
    row = np.arange(3000)
    save(user_id=row % 9, shop=words(row % 1500), city=words(np.where(row > 9, row % 300, 300 + row)),
         age=np.where(row % 5, row % 7, "NA"), y=row % 11 / 2)
    easgd.run("train", "a.csv", "--legacy-reading", "--model", "mlp", "--steps", 2)
    stored = schema_of("run.h5")
    assert (stored["schema_version"], stored["width"], stored["sparse"]) == (1, 1 + 310 + 1, False)


def test_a_shard_and_a_run_of_format_3_still_predict(easgd):
    """Of a table with a pooled category of 300 levels, and a number near a million with missing cells."""
    folder = FIXTURES / "format-3"
    assert schema_of(folder / "levels-run.h5")["centres"]
    assert columns_of(folder / "levels.h5")["shop"]["pooled"]
    with h5py.File(folder / "levels-run.h5") as run:
        stored = run["summary"].attrs["train_loss"]
    found = easgd.json("predict", folder / "levels-run.h5", folder / "levels.h5")["loss"]
    assert found == pytest.approx(stored, rel=1e-4)
    assert easgd.json("train", folder / "levels.h5")["train_loss"] < 2 * stored
