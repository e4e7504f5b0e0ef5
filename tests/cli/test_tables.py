"""Tables as people save them: each gives the rows of the clean file, or a message with the cause."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pytest
from shard_reading import assert_same_rows, imported, read_shards, refused

HEADER = ["price", "city", "count", "label"]
ROWS = [["1234.5", "Oslo", "1200", "yes"], ["-20.75", "New York", "35", "no"], ["0.125", "Oslo", "7", "no"],
        ["15000.25", "New York", "4100", "yes"], ["99.5", "Oslo", "18", "no"]]
X = [[float(row[0]), row[1] == "New York", row[1] == "Oslo", float(row[2])] for row in ROWS]
Y = [row[3] == "yes" for row in ROWS]


def table(delimiter=",", cell=str, header=True):
    return "".join(delimiter.join(map(cell, row)) + "\n" for row in [HEADER] * header + ROWS)


def save(text, name="a.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def quoted(text):
    return f'"{text}"'


def with_index(heading, cells):
    starts = [heading] + [cell + "," for cell in cells]
    return "".join(start + line + "\n" for start, line in zip(starts, table().splitlines()))


FORMS = {
    "semicolons": table(";"),
    "tabs": table("\t"),
    "bars": table("|"),
    "aligned": table("", lambda text: f"{quoted(text) if ' ' in text else text:>12}"),
    "quoted": table(cell=quoted),
    "padded": table(" , "),
    "no header": table(header=False),
    "byte-order mark and CRLF": "\ufeff" + table().replace("\n", "\r\n"),
    "CR": table().replace("\n", "\r"),
    "no last line end": table().rstrip(),
    "empty rows": "\n" + table().replace("no\n", "no\n\n  \n,,,\n"),
    "title": "Sales, first quarter\n\n" + table(),
    "padded title": "Sales,,,\nRows,5,,\n,,,\n" + table(),
    "group names": "money,place,,\n" + table(),
    "units": table().replace("label\n", "label\nEUR,,pieces,\n"),
    "totals": table() + "Total,,5360,\n",
    "separator line": "sep=;\n" + table(";"),
    "commented header": "# made by hand\n# " + table(),
    "trailing separators": table().replace("\n", ",\n"),
    "trailing separators in the rows": table().replace("no\n", "no,\n").replace("yes\n", "yes,\n"),
    "decimal commas": table(";").replace(".", ","),
    "quoted decimal commas": table(cell=quoted).replace(".", ","),
    "thousands": table(cell=quoted).replace("1234", "1,234").replace("1200", "1,200"),
    "thousands points": table(";").replace(".", ",").replace("1234", "1.234").replace("1200", "1.200"),
    "accounts": table().replace("-20.75", "($20.75)").replace("0.125", "12.5%"),
    "typographic minus": table().replace("-", "\u2212"),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(table().splitlines())),
    "row names of R": "".join(f'"{i}" ' * (i > 0) + line + "\n"
                              for i, line in enumerate(table(" ", quoted).splitlines())),
    "row numbers that repeat": with_index(",", ["0", "1", "0", "1", "2"]),
    "two levels of row numbers": with_index(",,", ["0,0", "0,1", "1,0", "1,1", "2,0"]),
    "row numbers saved twice": with_index(",Unnamed: 0,", [f"{i},{i}" for i in range(5)]),
    "row numbers without a heading": with_index("", list("01234")),
    "dashes under the header": table().replace("label\n", "label\n-,-,-,-\n"),
    "dashes under the numbers": table().replace("label\n", "label\n-,,-,\n"),
    "rupees": table().replace("99.5", "\u20b999.5"),
    "Fortran exponents": table().replace("1234.5", "1.2345D+03"),
    "other spellings": table().replace("Oslo,7", "\uff2fSLO.,7").replace("18,no", "18,No"),
    "gzip members": b"".join(gzip.compress(part.encode()) for part in table().partition("0.1")) + bytes(9),
    "gzip": gzip.compress(table().encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(easgd, form):
    found = imported(easgd, save(FORMS[form]))
    assert_same_rows(found, X, Y)
    assert found[2]["classes"] == ["no", "yes"]


@pytest.mark.parametrize("seed", range(6))
def test_round_trip_of_awkward_cells(easgd, seed):
    random = np.random.default_rng(seed)
    levels = sorted(['a,b', 'say "so"', 'two\nlines', 'x;y', '\u00fc\tz', '#tag'])
    codes, y = random.integers(0, 6, 400), random.normal(size=400)
    x = random.normal(size=(400, 3)) * 10.0 ** random.integers(-40, 40, (400, 3))
    with open("a.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=",;\t"[seed % 3], lineterminator=["\n", "\r\n"][seed % 2])
        writer.writerow(["kind", "a", "b", "c", "y"])
        writer.writerows([levels[k], *row, label] for k, row, label in zip(codes, x.tolist(), y.tolist()))
    found = imported(easgd, "a.csv", "--memory", 1)
    assert_same_rows(found, np.column_stack([np.eye(6)[codes], x]), y)
    assert found[2]["table"]["columns"][0]["levels"] == levels


@pytest.mark.parametrize("isa", ["baseline", "avx2", "avx512"])
@pytest.mark.parametrize("delimiter, padding", [(",", [""]), (",", ["", " "]), (" ", ["", " " * 70, "\t"])])
def test_long_rows_of_mixed_cells(easgd, monkeypatch, isa, delimiter, padding):
    """A row is longer than one scan of fields, so scans end in every kind of cell, quoted ones too."""
    monkeypatch.setenv("EASGD_ISA", isa)
    random = np.random.default_rng(1)
    styles = random.choice(["%.0f", "%.3f", "%.3f", "%.17g", "%.6e", '"%.2f"'], (60, 601))
    numbers = np.vectorize(lambda style, value: style % value)(styles, 100 * random.normal(size=styles.shape))
    codes = random.integers(0, 2, len(numbers))
    rows = [[['"1, 2, 3"', '"4, ""5"", 6"'][k], *row] for k, row in zip(codes, numbers)]
    lines = [delimiter.join(random.choice(padding) + cell for cell in row) + "\r\n" for row in rows]
    values = np.char.strip(numbers, '"').astype(float)
    found = imported(easgd, save("".join(lines)), "--header", "no", "--label-kind", "targets")
    assert_same_rows(found, np.column_stack([np.eye(2)[codes], values[:, :-1]]), values[:, -1])


@pytest.mark.parametrize("first, is_header", [("0,1,2", True), ("2019,2020,2021", True), (",0,1", True),
                                              ("a,a,a", True), ("1,2,3", False), ("0.5,NA,3", False)])
def test_a_header_of_numbers_is_told_from_data(easgd, first, is_header):
    x, _, _ = imported(easgd, save(first + "\n" + "0.5,1.5,2.5\n" * 4))
    assert len(x) == 5 - is_header


@pytest.mark.parametrize("first, rows, is_header", [
    ("0,1,2,3", "7,0,5,1\n3,9,2,0\n", True),
    ("0,1,2,3", "0,1,3,3\n2,0,2,1\n", False),
    ("0,1,2,3", "4,5,6,7\n8,9,10,11\n", False),
    ("0,1", "0.5,1.5\n", True),
    ("0,1,2", "0.5,7,cat\n1.5,8,dog\n", True),
    ("0,1,2,0", "0.5,1.5,2.5,1\n", True),
    ("0,1,2,target", "7,0,5,cat\n3,9,2,dog\n", True),
    ("400,450,500,kind", "0.5,1.5,2.5,cat\n0.1,0.2,0.3,dog\n", True),
    ("400,450,500,cat", "0.5,1.5,2.5,cat\n0.1,0.2,0.3,dog\n", False),
    ("2019,2020,2021,kind", "10,20,30,cat\n4,1,7,dog\n", True),
])
def test_numbered_columns_are_told_from_data(easgd, first, rows, is_header):
    x, _, _ = imported(easgd, save(first + "\n" + rows * 4))
    assert len(x) == 4 * rows.count("\n") + (not is_header)


@pytest.mark.parametrize("name, first", [("PassengerId", 900), ("PASSENGERID", 1), ("passengerid", 0)])
def test_a_key_is_told_from_an_amount_in_any_letter_case(easgd, name, first):
    paid, y = np.arange(100) ** 2, np.arange(100) / 4
    lines = "".join(f"{first + i},{paid[i]},{y[i]}\n" for i in range(1, 100))
    found = imported(easgd, save(f"{name},paid,y\n{first},0,\n{lines}"))
    assert_same_rows(found, paid[1:, None], y[1:])


def test_row_numbers_are_no_feature_of_any_file(easgd):
    np.save("x.npy", [[1.5, 2], [3, 4], [5, 6]])
    labels = save(",y\n0,0.5\n1,1.5\n2,2.5\n", "labels.csv")
    easgd.run("import", "x.npy", "--labels", labels, "--out", "arrays")
    assert_same_rows(read_shards("arrays"), np.load("x.npy"), [0.5, 1.5, 2.5])
    easgd.run("import", save("1.5,2,0.5\n3,4,1.5\n"), "--out", "bare")
    for earlier in ("arrays", "bare"):
        found = imported(easgd, save(",a,b\n0,7.5,8\n1,9,3\n"), "--like", earlier)
        assert_same_rows(found, [[7.5, 8], [9, 3]])
    easgd.run("import", save(FORMS["row numbers"]), "--out", "numbered")
    assert "give it a header" in refused(easgd, save(table(header=False)), "--like", "numbered")
    assert imported(easgd, save(FORMS["row numbers"]), "--categorical", 1)[0].shape == (5, 5 + 4)


def test_missing_cells_are_rows_and_empty_rows_are_counted(easgd):
    easgd.run("import", save("a,y\n1,0\n3,1\n"), "--out", "first")
    assert_same_rows(imported(easgd, save('a\n5\n""\n\n7\n'), "--like", "first"), [5, 2, 7])
    notes = easgd.run("import", save("a,y\n1,0\n,\n,\n3,1\n"), "--out", "second").stderr
    assert "2 rows with every cell empty" in notes


def test_the_target_is_never_passed_over_silently(easgd):
    save("label,a\n0,1.5\n1,2.5\n")
    assert "column 'label' is a feature" in easgd.run("import", "a.csv", "--out", "first").stderr
    message = refused(easgd, "a.csv", "--labels", save("3\n4\n", "b.csv"), "--target", "label")
    assert "b.csv, which has no column 'label'" in message
    np.save("x.npy", [[1, 2], [3, 4]])
    found = imported(easgd, "x.npy", "--labels", "a.csv", "--target", "a")
    assert_same_rows(found, [[1, 2], [3, 4]], [1.5, 2.5])


@pytest.mark.parametrize("no, yes", [("0", "1"), ("false", "true")])
def test_a_dash_among_numbers_is_a_missing_label(easgd, no, yes):
    save(f"x,y\n1,{no}\n2,-\n3,{yes}\n4,{yes}\n")
    easgd.run("import", "a.csv", "--out", "first")
    for found in (read_shards("first"), imported(easgd, "a.csv", "--like", "first")):
        assert_same_rows(found, [1, 3, 4], [0, 1, 1])
    assert imported(easgd, save("x,y\n1,+\n2,-\n3,+\n"))[2]["classes"] == ["+", "-"]


def test_lakhs_and_times_and_marked_names(easgd):
    assert_same_rows(imported(easgd, save('a,y\n"12,34,567",0\n"1,23,456",1\n')), [1234567, 123456], [0, 1])
    times = "".join(f"9:{10 + i}\t{i}.5\t{i % 2}\n" for i in range(30))
    assert_same_rows(imported(easgd, save(times)), [[60 * i / 86400, i + 0.5] for i in range(30)],
                     np.arange(30) % 2)
    found = imported(easgd, save("# of rooms,area\n1.5,20\n2,35\n"), "--target", "# of rooms")
    assert_same_rows(found, [20, 35], [1.5, 2])


@pytest.mark.parametrize("cell, is_number", [("USD {}", True), ("R${}", True), ("[{}.5]", True),
                                             ("C{}", False), ("img_{}.png", False)])
def test_numbers_in_text_are_not_dropped_as_names(easgd, cell, is_number):
    save("a,b,y\n" + "".join(f"{cell.format(i + 1)},{i}.5,{i % 2}\n" for i in range(30)))
    if is_number:
        assert f"a.csv:2: '{cell.format(1)}' in column 'a'" in refused(easgd, "a.csv")
    else:
        assert imported(easgd, "a.csv")[0].shape == (30, 1)


def test_a_table_of_words_has_a_header_if_its_first_row_does_not_recur(easgd):
    rows = "red,round,yes\ngreen,long,no\nred,long,no\n"
    assert len(imported(easgd, save(rows))[0]) == 3
    assert len(imported(easgd, save("colour,shape,ripe\n" + rows))[0]) == 3
    assert len(imported(easgd, save(rows), "--header", "yes")[0]) == 2


def test_columns_are_filled_coded_and_dropped(easgd):
    sizes, doors = ["1", "", "NA", "?", "5", "-999"] * 5, ["2", "4", "5more"] * 10
    lines = [f"{i},person {i},{sizes[i]},{doors[i]},{i % 2 == 0},,{i},{i % 3}" for i in range(30)]
    save("user_id,name,size,doors,even,nothing,day,y\n" + "\n".join(lines) + "\n30,nobody,1,2,True,,30,\n")
    notes = easgd.run("import", "a.csv", "--missing=-999", "--out", "shards").stderr
    expected = [[[1, 3, 3, 3, 5, 3][i % 6], i % 6 not in (0, 4), *np.eye(3)[i % 3], i % 2 == 0, i]
                for i in range(30)]
    assert_same_rows(read_shards("shards"), expected, np.arange(30) % 3)
    for note in ("'user_id': dropped", "'name': dropped", "'size': 20 missing, filled with the mean 3",
                 "'doors': 3 categories", "'nothing': dropped", "without a label", "3 classes (0, 1, 2)"):
        assert note in notes
    x, _, _ = imported(easgd, "a.csv", "--target=EVEN", "--categorical=day", "--ignore=3", "--ignore=y")
    assert x.shape == (31, 3 + 31)


def test_accents_match_in_both_forms_and_single_letters_keep_their_case(easgd):
    save("x,y\n1,caf\u00e9\n2,cafe\u0301\n3,caf\u00e9\n4,cafe\n5,a\n6,A\n")
    _, y, schema = imported(easgd, "a.csv")
    assert schema["classes"] == ["A", "a", "cafe", "caf\u00e9"] and sum(y == 3) == 3


def test_new_files_are_matched_by_name(easgd):
    easgd.run("import", save(table()), "--out", "first")
    save("Count,extra,CITY,price\n3,x,Oslo,\n4,y,Rome,2\n", "new.csv")
    mean = np.mean([row[0] for row in X])
    assert_same_rows(imported(easgd, "new.csv", "--like", "first"), [[mean, 0, 1, 3], [2, 0, 0, 4]])
    assert "no column 'count'" in refused(easgd, save("price,city\n1,Oslo\n"), "--like", "first")
    message = refused(easgd, save(table() + "1,Oslo,1,maybe\n"), "--like", "first")
    assert "a.csv:7: the label 'maybe' was not seen in training" in message
    easgd.run("import", save(table().replace("Oslo", "Bergen")), "--out", "second")
    assert "other columns or categories" in refused(easgd, "first", "second")


BAD_TABLES = [
    (table() + "1,Oslo\n" + table(header=False), "a.csv:7: 2 fields, but the header has 4"),
    (table() + "1,Oslo,2,no,3\n", "a.csv:7: 5 fields"),
    (table() + "1,Os", "truncated"),
    (table() + '1,"Oslo,2,no\n', "a.csv:7: a quote is never closed"),
    (table().replace("count,", ""), "a.csv:1: 3 fields"),
    (table().replace("99.5", "about 99.5"), "a.csv:6: 'about 99.5' in column 'price'"),
    (table().replace("35", "inf"), "a.csv:3: 'inf'"),
    (table().replace("35", "1e999"), "a.csv:3: '1e999'"),
    (table().replace("5,", "5 kg,"), "a.csv:2: '1234.5 kg'"),
    (table().replace("Oslo", "Troms\u00f8").encode("latin-1"), "not UTF-8"),
    ("a\tb\n1,234\t1\n5,678\t2\n", "--decimal"),
    ("a;b\n950;1\n1.250;2\n", "a.csv:3: in '1.250' the point may be"),
    ("a;b\n950;1\n1,250;2\n", "a.csv:3: in '1,250' the comma may be"),
    (table() + table(), "a.csv:7: the header comes again"),
    ("a,b\n", "no rows"),
    ("1," * 1000001 + "1\n", "limit"),
]


@pytest.mark.parametrize("text, cause", BAD_TABLES, ids=[cause for _, cause in BAD_TABLES])
def test_a_bad_table_is_refused_by_its_cause(easgd, text, cause):
    assert cause in refused(easgd, save(text))


def test_limits_are_enforced(easgd):
    assert "nearest of its 4 is 'label'" in refused(easgd, save(table()), "--target", "lable")
    assert "limit of 64 MiB" in refused(easgd, save(b"1" * (65 << 20)))
    assert "limit of 64 MiB" in refused(easgd, save(gzip.compress(b"1" * (65 << 20), 1)))
    save("".join(f"1,{i}\n" for i in range(100001)))
    assert "limit on classes" in refused(easgd, "a.csv", "--label-kind", "classes")
