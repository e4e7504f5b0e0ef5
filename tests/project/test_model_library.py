"""libeasgd_model and its Fortran module against `easgd predict`, and the libraries as guests in a process."""

import ctypes
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

not_sanitized = pytest.mark.skipif("EASGD_SANITIZED" in os.environ, reason="Python cannot load that library")

# The labels, whether the rows are sparse, and the options.
KINDS = {
    "linear": ("target", False, "--model linear --precision float64"),
    "logistic": ("two", False, "--model logistic"),
    "softmax": ("three", False, "--model softmax"),
    "sparse logistic": ("two", True, "--model logistic"),
    "sparse network": ("three", True, "--hidden 16"),
    "poisson": ("count", False, "--hidden 16 --loss poisson"),
    "surrogate": ("several", False, "--hidden 32,32 --activation gelu --target-scale log"),
    "residual": ("target", False, "--layers dense16,layernorm,dropout,res16 --activation silu"),
    "cnn": ("three", False, "--shape 6,4,2 --layers conv4,pool,norm,dense8"),
}


def train(easgd, kind):
    """Writes run.h5, and returns rows with what the program predicts for them."""
    labels, sparse, options = KINDS[kind]
    random = np.random.default_rng(1)
    x = (random.integers(0, 64, (300, 48)) / 16 * (random.random((300, 48)) < 0.5)).astype(np.float32)
    y = {"target": x[:, 0] - 2 * x[:, 1], "two": x[:, 0] > 1, "three": np.digitize(x[:, 0], [1, 2.5]),
         "count": np.floor(x[:, 0]), "several": np.exp(x[:, :3] / 2)}[labels]
    if sparse:
        Path("data").write_text("".join(
            f"{int(label)} {' '.join(f'{j + 1}:{row[j]}' for j in np.flatnonzero(row))}\n"
            for label, row in zip(y, x)))
    else:
        with h5py.File("data", "w") as file:
            file["x"], file["y"] = x, y.astype(float)
    easgd.run("train", "data", *options.split(), *"--epochs 10 --lr 0.003 --optimizer adam --l2 0".split())
    easgd.run("predict", "run.h5", "data", "--out", "predicted.h5")
    with h5py.File("predicted.h5") as file:
        return x, file["probability" if "probability" in file else "prediction"][:].reshape(len(x), -1)


def feed(program, numbers):
    return subprocess.run([program, "run.h5"], input="\n".join(map(str, numbers)), capture_output=True,
                          text=True, timeout=60)


@pytest.mark.parametrize("kind", KINDS)
def test_c_and_fortran_agree_with_the_program(easgd, build, kind):
    x, expected = train(easgd, kind)
    assert expected.std(axis=0).min() > 1e-3
    calls = [(build / "predict_rows", x.ravel(), 1)]
    if (build / "tests/fortran_predict").exists():
        calls.append((build / "tests/fortran_predict", [len(x), *x.ravel()], 4))
    for program, numbers, ways in calls:
        done = feed(program, numbers)
        assert done.returncode == 0, done.stderr
        for found in np.array(done.stdout.split(), float).reshape(ways, *expected.shape):
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_bad_run_files_are_refused_by_name(easgd, build):
    train(easgd, "logistic")
    sound = Path("run.h5").read_bytes()

    def change(path, value):
        with h5py.File("run.h5", "r+") as file:
            del file[path]
            file[path] = value

    def set_version():
        with h5py.File("run.h5", "r+") as file:
            file.attrs.modify("format_version", 99)

    for spoil, words in [(lambda: Path("run.h5").write_bytes(sound[:len(sound) // 2]), "truncated"),
                         (lambda: Path("run.h5").write_text("a,b\n"), "cannot be opened as HDF5"),
                         (lambda: Path("run.h5").write_bytes(sound[:900] + bytes([sound[900] ^ 1])
                                                             + sound[901:]), "wrong checksum"),
                         (set_version, "format version 99"),
                         (lambda: change("model/parameters", np.zeros(3)), "is damaged"),
                         (lambda: change("model/parameters", np.full(49, np.nan)), "holds NaN"),
                         (lambda: change("model/schema", "{"), "is damaged")]:
        Path("run.h5").write_bytes(sound)
        spoil()
        for program in filter(Path.exists, [build / "predict_rows", build / "tests/fortran_predict"]):
            done = feed(program, [])
            assert done.returncode == 1 and "run.h5" in done.stderr and words in done.stderr, done.stderr


@not_sanitized
def test_a_tables_columns_and_levels_lead_to_its_inputs(easgd, build):
    rows = [f"{i % 7},{['red', 'blue', 'NA'][i % 3]},{i % 7 + i % 3 + 0.5}" for i in range(60)]
    Path("table.csv").write_text("\n".join(["size,colour,price", *rows]))
    easgd.run("train", "table.csv", "--model", "linear")
    library, model = ctypes.CDLL(build / "libeasgd_model.so"), ctypes.c_void_p()
    library.easgd_model_input_name.restype = ctypes.c_char_p
    library.easgd_model_find_input.restype = ctypes.c_int64
    assert library.easgd_model_load(b"run.h5", ctypes.byref(model)) == 0

    def name_of(column, level):
        place = library.easgd_model_find_input(model, column, level)
        return library.easgd_model_input_name(model, ctypes.c_size_t(place))

    assert name_of(b"size", None) == b"size" and name_of(b"colour", b" Blue") == b"colour=blue"
    assert name_of(b"colour", b"NA") == name_of(b"colour", b"") == b"colour="
    assert name_of(b"colour", b"green") is name_of(b"price", None) is None


@not_sanitized
@pytest.mark.parametrize("shops, model", [(40, "linear"), (400, "linear"), (400, "mlp")])
def test_every_model_of_a_table_takes_indicator_features(easgd, build, shops, model):
    """With a missing age, a rare shop and a new one."""
    random = np.random.default_rng(1)
    ages, codes = random.integers(1000, 1050, 4000), random.integers(0, shops, 4000)
    rows = [f"{age if i % 9 else ''},s{code if i > 5 else -i},{age / 10 + code % 7}"
            for i, (age, code) in enumerate(zip(ages, codes))]
    Path("table.csv").write_text("\n".join(["age,shop,y", *rows]))
    easgd.run("train", "table.csv", "--model", model, "--epochs", 3)
    new = [(1020, "s3"), (-1, "s11"), (1040, "s-2"), (1001, "new")]
    Path("new.csv").write_text("age,shop\n" + "".join(f"{age if age > 0 else ''},{s}\n" for age, s in new))
    expected = np.array(easgd.run("predict", "run.h5", "new.csv").stdout.split()[1:], float)
    with h5py.File("run.h5") as run:
        age, shop, _ = json.loads(run["model/schema"][()])["table"]["columns"]
    levels = shop["levels"]
    x = np.array([[max(value, 0) or age["fill"], value < 0, *(name == level for level in levels),
                   name not in levels] for value, name in new], float)
    calls = [(build / "predict_rows", x.ravel())]
    if (build / "tests/fortran_table").exists():
        calls.append((build / "tests/fortran_table", [len(new), age["fill"], *sum(new, ())]))
    for program, words in calls:
        done = feed(program, words)
        assert np.array(done.stdout.split(), float) == pytest.approx(expected, rel=1e-5), done.stderr
    np.save("x.npy", x)
    assert np.array(easgd.run("predict", "run.h5", "x.npy").stdout.split()[1:], float) == pytest.approx(
        expected, rel=1e-5)


GUEST = """
import ctypes, sys, h5py, numpy as np
library, handle, model = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(), ctypes.c_void_p()
library.easgd_message.restype = library.easgd_model_message.restype = ctypes.c_char_p
counts = [(getattr(library, f"{name}_set_num_threads"), getattr(library, getter))
          for name, getter in [("openblas", "openblas_get_num_threads"), ("omp", "omp_get_max_threads")]
          if hasattr(library, getter)]
for set_count, _ in counts:
    set_count(2)
x = np.random.default_rng(1).random((64, 4, 4))
with h5py.File("data.h5", "w") as file:
    file.create_dataset("x", data=x, compression="lzf")
    file["y"] = x[:, 0, 0]
with h5py.File("data.h5") as open_meanwhile:
    library.easgd_create_alone(1, ctypes.byref(handle))
    for key, value in [(b"layers", b"conv16,conv16"), (b"epochs", b"1"), (b"out", b"run.h5")]:
        library.easgd_set(handle, key, value)
    status = library.easgd_train_files(handle, ctypes.c_size_t(1), (ctypes.c_char_p * 1)(b"data.h5"))
    assert status == 0, library.easgd_message(handle)
    assert open_meanwhile["x"][0, 0, 0] == x[0, 0, 0]
with h5py.File("run.h5") as open_meanwhile:
    assert library.easgd_model_load(b"run.h5", ctypes.byref(model)) == 0, library.easgd_model_message()
    assert open_meanwhile.attrs["command"] == "train"
with h5py.File("zeros.h5", "w") as file:
    zeros = file.create_dataset("x", data=np.zeros(10000), compression="lzf")
    file.flush()
    assert zeros.id.get_storage_size() < 10000 and "absent" not in file
assert [get_count() for _, get_count in counts] == [2] * len(counts)
"""


@not_sanitized
def test_the_callers_threads_and_h5py_are_as_they_were(easgd, build):
    done = subprocess.run([sys.executable, "-c", GUEST, build / "libeasgd.so"], capture_output=True,
                          text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


ENDLESS_WORKERS = """
import ctypes, os, sys
library, handle = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
library.easgd_create_alone(1, ctypes.byref(handle))
for key, value in [(b"workers", b"2"), (b"epochs", b"1e9"), (b"out", b"run.h5"), (b"hidden", b"4,4")]:
    library.easgd_set(handle, key, value)

@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)
def hear(_, line):
    if line == b"Method: easgd, center mean, 2 workers":
        while not os.path.exists("run.h5"):
            os.sched_yield()
        library.easgd_request_stop() if sys.argv[2] == "stops" else os._exit(9)

library.easgd_set_log(handle, hear, None)
sys.exit(library.easgd_train_files(handle, ctypes.c_size_t(1), (ctypes.c_char_p * 1)(b"data.h5")))
"""


@not_sanitized
@pytest.mark.parametrize("caller, status", [("stops", 3), ("dies", 9)])
def test_workers_end_with_their_caller(easgd, build, caller, status):
    easgd.run("generate", "classes", "--rows", 500, "--out", "data.h5")
    done = subprocess.run([sys.executable, "-c", ENDLESS_WORKERS, build / "libeasgd.so", caller], timeout=120,
                          env={**os.environ, "TMPDIR": os.getcwd()})
    assert done.returncode == status
    assert caller == "dies" or Path("run.h5.checkpoint").exists()
    deadline = time.monotonic() + 60
    while easgd.json("show", "run.h5")["status"] == "running":
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("ranks", [0, 3])
def test_jobs_from_fortran(easgd, run, build, ranks):
    if not (build / "tests/fortran_jobs").exists():
        pytest.skip("this build has no Fortran")
    Path("scratch").mkdir()
    assert "all is well" in run(build / "tests/fortran_jobs", ranks=ranks, TMPDIR=Path("scratch").resolve())
    assert not list(Path("scratch").glob("easgd-*"))
