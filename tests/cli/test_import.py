"""What import promises about its shards: shuffled, the same on any ranks, whole or absent."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from shard_reading import assert_same_rows, imported, read_shard, read_shards, refused


def write_sorted_table(rows=40000, note="plain"):
    """Over a megabyte, so that ranks divide it."""
    x, y = np.random.default_rng(1).normal(size=rows), np.arange(rows) * 4 // rows
    lines = [f'{value!r},{i},"{note}",{label}\n' for i, (value, label) in enumerate(zip(x.tolist(), y))]
    Path("a.csv").write_text("a,place,note,y\n" + "".join(lines))
    return np.column_stack([x, np.arange(rows), np.ones(rows)]), y


@pytest.mark.parametrize("note", ["plain", "7,7,x,7\n" * 9])
def test_ranks_write_the_same_shards(easgd, note):
    x, y = write_sorted_table(note=note)
    alone = imported(easgd, "a.csv", "--shards", 7, "--memory", 1)
    assert_same_rows(alone, x, y)
    together = imported(easgd, "a.csv", "--shards", 7, "--memory", 1, ranks=3)
    np.testing.assert_array_equal(alone[0], together[0])
    assert alone[2] == together[2]
    assert not np.array_equal(alone[0], imported(easgd, "a.csv", "--memory", 1, "--seed", 2)[0])


@pytest.mark.parametrize("memory", [1, 100])
def test_every_shard_of_a_sorted_file_has_every_class(easgd, memory):
    write_sorted_table()
    easgd.run("import", "a.csv", "--out", "shards", "--shards", 20, "--memory", memory)
    assert len(os.listdir("shards")) == 20
    for path in Path("shards").iterdir():
        assert np.abs(np.bincount(read_shard(path)[1]) / 2000 - 0.25).max() < 0.05


@pytest.mark.parametrize("line, cause", [("1,2\n", "2 fields"), ("x,2,plain,3\n", "'x' in column 'a'")])
def test_a_late_fault_has_its_line_number_on_any_ranks(easgd, line, cause):
    write_sorted_table()
    with open("a.csv", "a") as file:
        file.write(line + "1,2,plain,3\n")
    assert f"a.csv:40002: {cause}" in refused(easgd, "a.csv", ranks=3)


def test_nothing_is_replaced_unasked(easgd):
    write_sorted_table(40)
    easgd.run("import", "a.csv", "--out", "shards/", "--shards", 5)
    assert "--force" in easgd.refusal("import", "a.csv", "--out", "shards")
    before = read_shards("shards")
    Path("bad.csv").write_text("a,y\n1,2\n2,1\nx,1\n")
    easgd.refusal("import", "bad.csv", "--out", "shards", "--force")
    np.testing.assert_array_equal(before[0], read_shards("shards")[0])
    easgd.run("import", "shards", "--out", "copy.h5")
    assert_same_rows(imported(easgd, "copy.h5", "--shards", 2), *before[:2])
    os.remove("copy.h5")
    assert sorted(os.listdir("shards")) == ["shard-00000.h5", "shard-00001.h5"]
    assert read_shards("shards")[2] == before[2]
    Path("shards/notes.doc").write_text("mine")
    assert "other files" in easgd.refusal("import", "a.csv", "--out", "shards", "--force")
    assert sorted(os.listdir()) == ["a.csv", "bad.csv", "shards"]


def test_a_failed_write_leaves_nothing(easgd):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100000, 100000))

    write_sorted_table()
    assert "cannot write never" in refused(easgd, "a.csv", status=1, preexec_fn=limit_file_size)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("out, draft", [("never", ".never.draft"), ("never.csv", "never.csv.partial")])
def test_a_signal_leaves_nothing(easgd, number, out, draft):
    """generate writes its shards as import does, and can be given more rows than it will ever finish."""
    easgd.interrupt("generate", "linear", "--rows", 10**9, "--features", 20, "--out", out,
                    number=number, once=draft)
    assert not os.listdir()


def test_one_file_from_a_pipe(easgd):
    command = easgd.command("import", "/dev/stdin", "--out", "one.h5")
    subprocess.run(command, input=b"1,2,0.5\n3,4,1.5\n", check=True)
    assert_same_rows(read_shard("one.h5"), [[1, 2], [3, 4]], [0.5, 1.5])
    with h5py.File("one.h5") as file:
        assert file["x"].dtype == file["y"].dtype == np.float64
