"""The package as CMake installs it, and what it does without its optional imports."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import easgd
import h5py
import numpy as np
import pytest
import scipy.sparse

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["sklearn", "scipy", "pandas", "h5py", "mpi4py", "onnx", "torch"]))
import easgd, numpy as np
x = np.random.default_rng(1).standard_normal((300, 4))
classifier = easgd.Classifier(workers=2).fit(x, x[:, 0] > 0)
assert classifier.score(x, x[:, 0] > 0) > 0.95 and classifier.summary_["workers"] == 2
assert easgd.Regressor().fit(x, x[:, :2] + 5).score(x, x[:, :2] + 5) > 0.99
print(easgd.__version__, easgd.__file__)
"""


@pytest.fixture
def model(program):
    program.run("generate", "classes", "--rows", 300, "--out", "rows.h5")
    program.run("train", "rows.h5", "--hidden", 8, "--epochs", 2)
    return easgd.load("run.h5")


@pytest.fixture
def x(model):
    with h5py.File("rows.h5") as file:
        return file["x"][:]


def test_an_installed_tree_can_be_moved_and_needs_only_numpy(run, build, program, tmp_path):
    run("cmake", "--install", build, "--component", "Unspecified", "--prefix", tmp_path / "first")
    folder = Path(tmp_path / "first").rename("moved").resolve() / "lib/python3/dist-packages"
    version, place = run(sys.executable, "-c", WITHOUT_EXTRAS, PYTHONPATH=folder).split()
    assert version == program.run("--version").stdout.split()[1]
    assert Path(place).parent == folder / "easgd" and (folder / "easgd/py.typed").exists()


def test_predicting_loads_no_mpi(run, model):
    loaded = run(sys.executable, "-c", "import easgd; easgd.load('run.h5').predict([[0] * 20]);"
                                       "print(open('/proc/self/maps').read())")
    assert "libeasgd_model" in loaded and "libmpi" not in loaded


def test_any_layout_a_copy_and_many_threads_give_the_same(model, x):
    expected = model.predict_proba(x)
    model.save("copy.h5")
    Path("run.h5").unlink()
    for same in pickle.loads(pickle.dumps(model)), easgd.load("copy.h5"):
        assert np.array_equal(same.predict_proba(x), expected)
    layouts = [x.tolist(), np.asfortranarray(x), x.astype(">f8"), scipy.sparse.coo_matrix(x)] * 4
    with ThreadPoolExecutor(4) as threads:
        for found in threads.map(model.predict_proba, layouts):
            assert found == pytest.approx(expected, abs=1e-6)
    assert model.predict(x[:0]).shape == (0,) and model.predict(x).dtype == np.int64


def test_bad_rows_and_a_closed_model_are_refused(model, x):
    for rows, message in [(x[:, 1:], "19"), (x[0], "Reshape"), (x * np.nan, "(?i)nan"), ([["a"]], "numbers"),
                          (np.ma.masked_less(x, 0), "masked"), ([[1], [1, 2]], "numbers")]:
        with pytest.raises(easgd.InputError, match=message):
            model.predict(rows)
    model.close()
    with pytest.raises(easgd.InputError, match="closed"):
        model.predict(x)


@pytest.mark.parametrize("read", [easgd.load, easgd.read_run])
def test_missing_damaged_and_newer_files_are_refused(model, read, capfd):
    Path("cut.h5").write_bytes(Path("run.h5").read_bytes()[:3000])
    with h5py.File("run.h5", "r+") as file:
        file.attrs["format_version"] = 99
    for path, message in ("absent.h5", "absent"), ("cut.h5", "cut"), ("rows.h5", "run"), ("run.h5", "99"):
        with pytest.raises(easgd.Error, match=message):
            read(path)
    assert capfd.readouterr().err == ""


def test_the_trials_of_a_search_have_their_options(program):
    program.run("generate", "classes", "--rows", 300, "--out", "rows.h5")
    found = program.json("search", "rows.h5", "--epochs", 2, "--vary", "hidden=4,[4,2]")
    search = easgd.read_run("search.h5")
    assert [trial["options"] for trial in search.trials] == [{"hidden": [4]}, {"hidden": [4, 2]}]
    assert [trial["loss"] for trial in search.trials] == [trial["loss"] for trial in found["trials"]]
    assert search.summary["best_options"] == found["best_options"]
