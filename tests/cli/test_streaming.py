"""Training does not depend on how the rows are ordered, cut into files or held."""

import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest


def blobs(rows, seed):
    """Ten classes that overlap."""
    centers, random = np.random.default_rng(0).normal(size=(10, 64)) * 0.4, np.random.default_rng(seed)
    y = random.integers(0, 10, rows)
    return (centers[y] + random.normal(size=(rows, 64))).astype("f4"), y


def write(path, x, y, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=x, **options)
        file["y"] = y


def test_sorted_rows_in_any_shards_train_as_well_as_shuffled_ones(easgd):
    x, y = blobs(30000, 1)
    write("test.h5", *blobs(20000, 2))
    write("shuffled.h5", x, y)
    x, y = x[np.argsort(y)], np.sort(y)
    write("sorted.h5", x, y, compression="gzip")
    for count in (7, 100):
        Path(str(count)).mkdir()
        cuts = np.sort(np.random.default_rng(count).choice(np.arange(1, len(y)), count - 1, replace=False))
        for k, part in enumerate(zip(np.split(x, cuts), np.split(y, cuts))):
            write(f"{count}/part{k}.h5", *part)

    def accuracy(*arguments, ranks=0):
        return easgd.json("train", *arguments, "--validate", "test.h5", "--epochs", 4, "--deterministic",
                          "--force", ranks=ranks)["validation_accuracy"]

    expected = accuracy("shuffled.h5")
    assert expected > 0.8
    for data in ("sorted.h5", "7", "100"):
        assert accuracy(data) == pytest.approx(expected, abs=0.005)
        assert accuracy(data, "--memory", 2) == pytest.approx(expected, abs=0.005)
    assert accuracy("100", "--memory", 2, ranks=3) == pytest.approx(expected, abs=0.005)


@pytest.mark.skipif(bool(os.environ.get("EASGD_SANITIZED")), reason="sanitizers keep freed memory")
def test_ten_times_the_rows_take_no_more_memory(easgd):
    def peak_mib(*arguments):
        """Measured by a shell in between, because a child starts with the peak of this Python."""
        script = '"$@" & while grep VmHWM /proc/$!/status; do sleep 0.01; done; wait $!'
        command = easgd.command(*arguments, "--memory", 4, "--force", "--quiet")
        lines = subprocess.check_output(["sh", "-c", script, "sh", *command], text=True).splitlines()
        return max(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024

    write("a.h5", *blobs(40000, 1))
    allowed = peak_mib("train", "a.h5", "--epochs", 10) + 20  # the ten files hold 100 MiB
    assert peak_mib("train", *["a.h5"] * 10, "--epochs", 1) < allowed
    assert peak_mib("import", *["a.h5"] * 10, "--out", "shards") < allowed


def test_a_model_from_shards_predicts_from_the_raw_table(easgd):
    random = np.random.default_rng(1)
    sizes, kinds = random.normal(size=300), random.choice(["=a", "b"], 300)
    labels = np.where(sizes + 3 * (kinds == "b") > 1.5, "@high", "low")
    Path("a.csv").write_text("size,kind,y\n" + "".join(map("{},{},{}\n".format, sizes, kinds, labels)))
    Path("new.csv").write_text("kind,size\nb,NA\n=a,\n")
    easgd.run("import", "a.csv", "--out", "shards", "--shards", 3)
    easgd.run("train", "shards", "--target", "y")
    assert "import the table again" in easgd.refusal("train", "shards", "--target", "size", "--force")
    assert easgd.json("predict", "run.h5", "a.csv")["accuracy"] > 0.97
    easgd.run("predict", "run.h5", "new.csv", "--out", "said.csv")
    assert [line.split(",")[0] for line in Path("said.csv").read_text().split()[1:]] == ["'@high", "low"]


def test_the_summary_of_resident_rows_names_their_file(easgd):
    with open("named.csv", "w") as file:
        file.write("x,y\n" + "".join(f"{i},{2 * i + 0.5}\n" for i in range(30)))
    assert "named.csv: 30 rows" in easgd.run("train", "named.csv").stderr
