"""A table's shards hold each column in a narrow type, and give back exactly what the table would."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from shard_reading import in_order, refused, stored_rows

FIXTURES = Path(__file__).parents[1] / "fixtures"


def save(name="a.csv", /, **columns):
    rows = [columns, *zip(*columns.values())]
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return name


def unpacked(easgd, shard):
    """What easgd reads: shards that are imported again become a matrix."""
    easgd.run("import", shard, "--out", "matrix.h5", "--force")
    with h5py.File("matrix.h5") as file:
        return file["x"][:][np.argsort(file["y"][:])]


# A column's usual cell, its one other cell, and the type and decimals that hold both.
NUMBERS = [("0", "255", "uint8", 0), ("0", "256", "uint16", 0), ("254", "", "uint8", 0),
           ("255", "", "uint16", 0), ("655.35", "0.1", "uint16", 2),
           ("655.36", "0.1", "int32", 2), ("-32768", "32767", "int16", 0),
           ("-1", "32768", "int32", 0), ("1", "0.000000001", "int32", 9), ("1", "1e-10", "float64", 0),
           ("2147483647", "-2147483648", "int32", 0), ("1", "2147483648", "float64", 0),
           ("0.3", "0.30000000000000004", "float64", 0), ("1.5", "1e300", "float64", 0),
           ("0.1", "-0.0", "uint8", 1), ("0.1234567890123", "NA", "float64", 0), ("1", "2.5e-1", "uint8", 2)]


@pytest.mark.parametrize("rows, place, ranks", [(20, 7, 0), (2000, 900, 0), (16000, 15000, 3)])
def test_each_column_gets_the_narrowest_type_that_is_exact(easgd, rows, place, ranks):
    cells = {f"c{j}": [other if i == place else usual for i in range(rows)]
             for j, (usual, other, _, _) in enumerate(NUMBERS)}
    easgd.run("import", save(**cells, y=np.arange(rows) / 2), "--out", "a.h5", ranks=ranks)
    expected = []
    for (usual, other, _, _), column in zip(NUMBERS, cells.values()):
        gap = other in ("", "NA")
        expected += [[float(usual)] * rows, np.arange(rows) == place] if gap else [list(map(float, column))]
    with h5py.File("a.h5") as shard:
        x = shard["x"]
        assert [(x.dtype[j].name, d) for j, d in enumerate(x.attrs["decimals"])] == [n[2:] for n in NUMBERS]
        by_h5py = stored_rows(shard)[np.argsort(shard["y"][:])]
    found = unpacked(easgd, "a.h5")
    np.testing.assert_array_equal(found, by_h5py)
    np.testing.assert_array_equal(np.delete(found, place, 0), np.delete(np.transpose(expected), place, 0))
    np.testing.assert_array_equal(found[place, :2], [255, 256])
    np.testing.assert_allclose(found[place], np.transpose(expected)[place], rtol=1e-15)


def save_dates(rows=3000):
    random = np.random.default_rng(1)
    day = np.datetime64("2019-01-01") + random.integers(1500, size=rows)
    moment = np.datetime64("2020-01-01T00:00:00.000") + random.integers(10 ** 11, size=rows)
    return save(day=np.where(np.arange(rows) % 50, day.astype(str), ""), born=day - 20000, moment=moment,
                city=random.choice(["Oslo", "Bern", ""], rows), y=np.arange(rows) / 2)


def test_a_date_is_one_value_and_predicts_as_its_text_does(easgd):
    easgd.run("import", save_dates(), "--out", "a.h5")
    easgd.run("import", "a.csv", "--like", "a.h5", "--out", "like.h5")
    with h5py.File("a.h5") as shard:
        assert [shard["x"].dtype[j].name for j in range(4)] == ["uint16", "int16", "float64", "uint8"]
        by_h5py = stored_rows(shard)[np.argsort(shard["y"][:])]
    found = unpacked(easgd, "a.h5")
    np.testing.assert_allclose(found, by_h5py, atol=1e-9)
    np.testing.assert_array_equal(found, unpacked(easgd, "like.h5"))
    easgd.run("train", "a.h5", "--precision", "float64")
    text, shard = (np.sort(np.array(easgd.run("predict", "run.h5", data).stdout.split()[1:], float))
                   for data in ("a.csv", "a.h5"))
    np.testing.assert_allclose(text, shard, rtol=1e-9)


def test_a_compressed_copy_reads_alike(easgd):
    easgd.run("import", save_dates(300), "--out", "a.h5")
    before = unpacked(easgd, "a.h5")
    with h5py.File("a.h5", "r+") as shard:
        x, decimals = shard["x"][:], shard["x"].attrs["decimals"]
        del shard["x"]
        shard.create_dataset("x", data=x, chunks=(64,), compression="gzip").attrs["decimals"] = decimals
    np.testing.assert_array_equal(before, unpacked(easgd, "a.h5"))


@pytest.mark.parametrize("columns, packed", [(900, True), (1000, False)])
def test_too_many_columns_for_a_record_stay_a_matrix(easgd, columns, packed):
    x = np.random.default_rng(1).integers(9, size=(6, columns))
    easgd.run("import", save(**{f"pix{j:04}": x[:, j] for j in range(columns)}, city="ab" * 3, y="uv" * 3),
              "--out", "a.h5")
    with h5py.File("a.h5") as shard:
        assert bool(shard["x"].dtype.names) == packed == (shard["y"].dtype == np.uint8)
        np.testing.assert_array_equal(in_order(stored_rows(shard)[:, :-1]), in_order(x))


@pytest.mark.parametrize("option", ["--x", "--y", "--weights"])
def test_a_scaled_member_is_not_read_by_itself(easgd, option):
    easgd.run("import", save(price=[0.5, 1.25] * 5, city="ab" * 5, y=np.arange(10) / 2), "--out", "a.h5")
    assert "/x/price is packed" in refused(easgd, "a.h5", option, "x/price")


@pytest.mark.parametrize("damage, words", [("decimals", "damaged shard"), ("schema", "damaged shard"),
                                           ("moment", "must be finite"), ("city", "whose codes are")])
def test_a_damaged_shard_is_refused(easgd, damage, words):
    easgd.run("import", save_dates(100), "--out", "a.h5")
    with h5py.File("a.h5", "r+") as shard:
        x = shard["x"][:]
        if damage == "decimals":
            shard["x"].attrs["decimals"] = [0, 0, 0, 77]
        elif damage == "schema":
            del shard["schema"]
        else:
            x[damage][4] = 1e300 if damage == "moment" else 9
            shard["x"][:] = x
    assert words in refused(easgd, "a.h5")


def test_a_stored_packed_shard_still_opens(easgd):
    found = unpacked(easgd, FIXTURES / "format-3/packed.h5")
    assert found[:, :3].tolist() == [[1.25, 0, 1], [2, 1, 0], [-0.5, 0, 1], [5.25, 0, 0]]
    assert found[:, 3].tolist() == [0, 1, 31, 366]
