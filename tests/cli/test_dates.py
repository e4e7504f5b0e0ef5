"""Columns of dates: what they become, and that another spelling is read right or refused."""

import shutil
from datetime import datetime, timedelta, timezone
from pathlib import Path

import h5py
import numpy as np
import pytest
from shard_reading import imported, in_order, refused

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
START = datetime(2020, 1, 5)
WEEKS = [START + timedelta(weeks=k) for k in range(20)]
HOURS = [START + timedelta(hours=5 * k) for k in range(300)]


def write(name, cells, y=None, column="when"):
    y = range(len(cells)) if y is None else y
    Path(name).write_text(f"{column},y\n" + "".join(f'"{c}",{v + 0.5}\n' for c, v in zip(cells, y)))
    return name


def spelled(dates, style):
    return [date.strftime(style) for date in dates]


def unix(dates, unit=1):
    return [int(date.replace(tzinfo=timezone.utc).timestamp()) * unit for date in dates]


def predicted(easgd, *arguments):
    easgd.run("predict", "run.h5", *arguments, "--out", "p.npy", "--force")
    return np.load("p.npy")


def date_column(easgd, *arguments):
    return easgd.json("show", *arguments)["columns"][0]


def test_a_trend_and_a_weekend_are_carried_forward(easgd):
    days = [START + timedelta(k) for k in range(500)]
    y = np.array([0.1 * k + 5 * (day.weekday() > 4) for k, day in enumerate(days)])
    said = easgd.run("train", write("a.csv", spelled(days[:300], "%F"), y)).stderr
    assert "dates from 2020-01-05 to 2020-10-30, as a trend and cycles of the month, week" in said
    assert predicted(easgd, write("b.csv", spelled(days[300:], "%b %-d, %Y"))) == pytest.approx(y[300:] + 0.5)


def test_spellings_give_the_same_rows(easgd):
    ahead = [date.replace(tzinfo=timezone.utc).astimezone(timezone(timedelta(hours=-5 * (k % 2))))
             for k, date in enumerate(HOURS)]
    expected, y, schema = imported(easgd, write("a.csv", spelled(HOURS, "%F %T")))
    assert schema["schema_version"] == 3
    rows = expected[np.argsort(y)]
    assert rows[:, 0] == pytest.approx(np.arange(300) * 5 / 24)
    assert rows[:, -4] == pytest.approx([np.sin(2 * np.pi * date.hour / 24) for date in HOURS], abs=1e-9)
    serial = [43835 + 5 * k / 24 for k in range(300)]
    for cells, *options in ([spelled(HOURS, "%-m/%-d/%y %-I:%M %p")], [spelled(HOURS, "%d.%m.%Y %H:%M")],
                            [spelled(ahead, "%FT%T.000%z")], [unix(HOURS)], [unix(HOURS, 1000)],
                            [spelled(HOURS, "%Y%m%d%H%M")], [serial, "--date", "soldAt"]):
        x, labels, _ = imported(easgd, write("b.csv", cells, column="soldAt"), *options)
        np.testing.assert_array_equal(in_order(x, labels), in_order(expected, y), str(cells[1]))


@pytest.mark.parametrize("name, cells, options, role", [
    ("amount", spelled(WEEKS, "%Y%m%d"), [], "number"),
    ("amount", spelled(WEEKS, "%Y%m%d"), ["--date", 1], "date"),
    ("order_date", spelled(WEEKS, "%Y%m%d"), ["--numeric", 1], "number"),
    ("OrderDate", range(43835, 43900), [], "date"),
    ("time", range(43835, 43900), [], "number"),
    ("time", [*unix(WEEKS), 17], [], "number"),
    ("elapsed_time", unix(WEEKS), [], "number"),
    ("date", spelled(WEEKS, "%F"), ["--categorical", 1], "category"),
    ("lap", ["12:30", "45:10", "10:15", "11:00"] * 9, [], "category"),
    ("opens", ["9:30", "12:10", "10:15", "18:00"] * 9, [], "date"),
    ("issued", ["Dec-11", "Jan-12", "Feb-12"] * 9, [], "date"),
    ("day", ["Jan-05", "Jan-12", "Feb-02"] * 9, [], "category"),
])
def test_what_counts_as_dates(easgd, name, cells, options, role):
    assert date_column(easgd, write("a.csv", cells, column=name), *options)["role"] == role


@pytest.mark.parametrize("ranks", [0, 3])
def test_the_order_comes_from_all_files(easgd, ranks):
    early = write("a.csv", ["5/1/2020", "6/2/2020"])
    message = refused(easgd, early, ranks=ranks)
    assert "column 'when': day and month cannot be told apart in dates such as '5/1/2020'" in message
    assert "--date-order dmy or --date-order mdy" in message
    x, _, _ = imported(easgd, early, write("b.csv", ["5/13/2020"]), ranks=ranks)
    assert sorted(x[:, 0]) == [0, 12, 32]


def test_the_order_is_given_or_taken_from_another_column(easgd):
    early = write("a.csv", ["5/1/2020", "6/2/2020"])
    assert date_column(easgd, early, "--date-order", "dmy")["last"] == "2020-02-06"
    Path("b.csv").write_text("sold,paid,y\n5/1/2020,5/13/2020,1\n6/2/2020,6/3/2020,2\n")
    assert date_column(easgd, "b.csv")["last"] == "2020-06-02"
    mixed = write("c.csv", ["13/1/2020", "14/1/2020", "1/15/2020"])
    assert "c.csv:4: '1/15/2020' in column 'when' is no date with the day first" in refused(easgd, mixed)


def test_a_model_keeps_its_order_for_that_spelling(easgd):
    easgd.run("train", write("a.csv", spelled(WEEKS, "%d/%m/%Y")))
    assert predicted(easgd, write("b.csv", ["07/06/2020"])) == pytest.approx([22.5])
    assert "--date-order mdy" in easgd.refusal("predict", "run.h5", write("b.csv", ["5/24/2020"]))
    assert predicted(easgd, "b.csv", "--date-order", "mdy") == pytest.approx([20.5])
    assert "cannot be told apart" in easgd.refusal("predict", "run.h5", write("b.csv", ["06-07-2020"]))


def test_what_a_spreadsheet_makes_of_iso_dates(easgd):
    easgd.run("train", write("a.csv", spelled(WEEKS, "%F")))
    for cells in ["5/24/20", "6/7/20"], ["24-May-20", "7-Jun-20"], [20200524, 20200607]:
        assert predicted(easgd, write("b.csv", cells)) == pytest.approx([20.5, 22.5])
    Path("b.csv").write_text("when\n24 May 2020\n7 June 2020\n")
    assert predicted(easgd, "b.csv") == pytest.approx([20.5, 22.5])
    for cell, words in [("6/7/2020", "--date-order"), ("20/05/24", "--date-order ymd"), (43975, "serial"),
                        ("24-May", "not a date"), ("May-24", "lacks either"), ("2020-02-30", "calendar"),
                        ("13:30", "without a day"), (1590278400, "is a number"), ("2.02E+07", "rounded")]:
        assert words in easgd.refusal("predict", "run.h5", write("b.csv", [cell])), cell


def test_an_offset_that_training_lacked_is_refused_where_the_hour_matters(easgd):
    easgd.run("train", write("a.csv", spelled(HOURS, "%F %R")))
    assert predicted(easgd, write("b.csv", ["2020-01-05T05:00Z"])) == pytest.approx([1.5])
    assert "offset from UTC" in easgd.refusal("predict", "run.h5", write("b.csv", ["2020-01-05T05:00+02:00"]))


def test_missing_dates_are_filled_and_marked(easgd):
    gaps = ["", "NA", "NaT", "0000-00-00", "9999-12-31"]
    x, y, _ = imported(easgd, write("a.csv", spelled(WEEKS, "%F") + gaps))
    assert x[np.argsort(y)].tolist() == [[7 * k, 0] for k in range(20)] + [[66.5, 1]] * 5
    flawed = write("b.csv", spelled(WEEKS, "%F") + ["never"])
    assert "b.csv:22: 'never' in column 'when' is not a date" in refused(easgd, flawed)
    assert date_column(easgd, flawed, "--missing", "never")["missing"] == 1


def test_years_of_two_digits_stay_in_one_run(easgd):
    born = [datetime(1930 + 3 * k, 3, 20) for k in range(25)]
    column = date_column(easgd, write("a.csv", spelled(born, "%d-%b-%y")))
    assert (column["first"], column["last"]) == ("1930-03-20", "2002-03-20")


def test_shards_need_the_same_features(easgd):
    easgd.run("import", write("a.csv", spelled(WEEKS[:15], "%F")), "--out", "early")
    late = write("b.csv", spelled(WEEKS[15:], "%d %B %Y"), range(15, 20))
    easgd.run("import", late, "--out", "alone")
    easgd.run("import", late, "--out", "alike", "--like", "early")
    assert "--like" in easgd.refusal("train", "early", "--validate", "alone")
    assert easgd.json("train", "early", "--validate", "alike")["validation_rmse"] < 1e-6


def test_strings_in_hdf5(easgd):
    with h5py.File("a.h5", "w") as file:
        file["when"], file["a"] = np.array(spelled(HOURS, "%F %T"), "S"), np.arange(300, dtype=np.uint8)
        file["y"] = np.arange(300) + 0.5
    x, y, _ = imported(easgd, "a.h5", "--x", "when", "--x", "a")
    assert x[:, 0] == pytest.approx((y - 0.5) * 5 / 24, rel=1e-12)


def test_a_model_that_read_dates_as_text_still_does(easgd):
    easgd.run("train", write("a.csv", ["5/1/2020", "6/2/2020"] * 9, [3, 7] * 9), "--legacy-reading")
    assert predicted(easgd, write("b.csv", ["6/2/2020", "5/1/2020"])) == pytest.approx([7.5, 3.5], abs=0.01)


def test_a_stored_model_of_dates(easgd):
    """It was trained on HOURS as day/month/year, with y = k + 0.5 plus the cosine of the time of day."""
    shutil.copy(FIXTURES / "format-3/dates.h5", "run.h5")
    cells = ["01/04/2020 12:00", "2020-04-02"]
    assert predicted(easgd, write("b.csv", cells)) == pytest.approx([419.5, 423.9])


def test_the_label_is_not_a_date(easgd):
    assert "is the label" in refused(easgd, write("a.csv", spelled(WEEKS, "%F")), "--date", "y")


@pytest.mark.parametrize("first, options, noted",
                         [(44000, [], True), (44000, ["--numeric", "sold"], False), (4400, [], False)])
def test_serial_numbers_under_another_name_get_a_note(easgd, first, options, noted):
    notes = easgd.run("train", write("a.csv", range(first, first + 90, 3), column="sold"), *options).stderr
    assert ("name it with --date" in notes) == noted
