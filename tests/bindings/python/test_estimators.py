"""easgd.Classifier and easgd.Regressor, among scikit-learn's tools."""

import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import easgd
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [easgd.Classifier(), easgd.Regressor()], ids=repr)
def test_check_estimator(estimator):
    check_estimator(estimator)


def test_a_search_over_a_pipeline_and_pickle():
    x, y = load_iris(return_X_y=True)
    search = GridSearchCV(make_pipeline(StandardScaler(), easgd.Classifier(epochs=40, random_state=1)),
                          {"classifier__hidden": [(16, 8)], "classifier__l2": [1e-4, 100]}, cv=3).fit(x, y)
    best = search.best_estimator_[-1]
    assert search.best_score_ > 0.9 and best.l2 == 1e-4 and best.run_.settings["hidden"] == [16, 8]
    assert np.array_equal(pickle.loads(pickle.dumps(search)).predict_proba(x), search.predict_proba(x))
    assert not hasattr(best, "coef_") and not list(Path().iterdir())


def test_fits_on_several_threads_keep_to_their_own_data():
    x = np.random.default_rng(1).random((2000, 5))

    def slope(wanted):
        return easgd.Regressor(l2=0).fit(x, wanted * x[:, 0]).coef_[0]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(slope, range(1, 13))) == pytest.approx(range(1, 13), rel=1e-3)


def test_an_option_is_a_parameter():
    estimator = easgd.Regressor(l2=1)
    estimator.epochs = 5
    assert clone(estimator).get_params().items() >= {"l2": 1, "epochs": 5}.items()
    assert "epochs=5" in repr(estimator)


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_matrix, pd.DataFrame])
def test_weighted_fits_are_scikit_learns(layout):
    x, y = load_diabetes(return_X_y=True)
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    options = {"l2": 0.001, "scale": "none", "precision": "float64"}
    ours = easgd.Regressor(**options).fit(layout(x), y, sample_weight=weights)
    theirs = Ridge(0.001 * weights.sum()).fit(x, y, sample_weight=weights)
    assert ours.coef_ == pytest.approx(theirs.coef_, rel=1e-3)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, rel=1e-4)
    ours = easgd.Classifier(**options).fit(layout(x), y > 140, sample_weight=weights)
    theirs = LogisticRegression(C=1000 / weights.sum(), tol=1e-10).fit(x, y > 140, sample_weight=weights)
    assert ours.predict_proba(layout(x)) == pytest.approx(theirs.predict_proba(x), abs=1e-3)


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize("classes", [
    ["b", "a", "é"], ["yes", "Yes", "NA"], ["10", "2", "02"], ["", " a", "a"], [5, -1, 10], [True, False],
    [2 ** 60, 2 ** 60 + 1, 0], [1.0, 2.0], ["true", "1", "inf"]], ids=str)
def test_labels_come_back_as_they_were(classes, as_table):
    places = np.arange(60) % len(classes)
    x = pd.DataFrame({"place": pd.Categorical(places)}) if as_table else np.eye(3)[places]
    y = np.array(classes)[places]
    predicted = easgd.Classifier(l2=1e-4).fit(x, y).predict(x)
    assert predicted.dtype == y.dtype and np.array_equal(predicted, y)


def test_a_frame_with_words_and_gaps_is_read_as_the_program_reads_its_file(program):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"size": random.random(300),
                          "city": random.choice(["Oslo", "Lima, Peru", "NA"], 300),
                          "zone": pd.Categorical(random.integers(3, size=300)), "y": random.random(300) > 0.5,
                          "rooms": pd.array(random.integers(1, 5, 300), "Int64")})
    price = 3 * frame["size"] + (frame.city == "Oslo") + 2 * (frame.zone == 1) - frame.y
    frame.loc[:5, "size"], frame.loc[4:8, "city"], frame.loc[9, "rooms"] = np.nan, None, None
    frame.loc[13, "size"] = -9
    fitted = easgd.Regressor(out="run.h5", missing=-9)
    fitted.fit(frame, price, validation=(frame[20:], price[20:]))
    assert fitted.score(frame[20:], price[20:]) > 0.99 and fitted.summary_["validation_rmse"] < 0.1
    assert {"zone=1", "city=NA"} < set(fitted.model_.input_names)
    assert list(fitted.feature_names_in_) == list(frame)

    other = frame.iloc[:20, ::-1].assign(extra=1)
    other.loc[10:12, "city"] = ["Bern", "oslo", "NA"]
    other.to_csv("other.csv", index=False)
    program.run("predict", "run.h5", "other.csv", "--out", "expected.npy")
    for model in fitted, easgd.load("run.h5"):
        assert model.predict(other) == pytest.approx(np.load("expected.npy"), abs=1e-5)
    with pytest.raises(easgd.InputError, match="no column 'city'"):
        fitted.predict(other.drop(columns="city"))
    with pytest.raises(easgd.InputError, match="'size' must hold real numbers"):
        fitted.predict(other.assign(size="large"))


@pytest.mark.parametrize("options", [{}, {"model": "mlp", "epochs": 30}])
def test_identifiers_in_a_frame_are_categories_and_gaps_are_marked(program, options):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"user_id": np.arange(4000) % 400, "meter": 1e9 + random.integers(0, 100, 4000)})
    y = frame.user_id % 5 + (frame.meter - 1e9) / 100
    assert easgd.Regressor(**options).fit(frame, y).score(frame, y) > 0.95
    frame.loc[::7, "meter"], y[::7] = np.nan, y[::7] + 5
    model = easgd.Regressor(**options).fit(frame, y).model_
    assert model.input_names[-2:] == ["meter", "meter is missing"]
    new = frame[:30].replace(3, 999)
    model.save("run.h5")
    new.to_csv("new.csv", index=False)
    expected = np.array(program.run("predict", "run.h5", "new.csv").stdout.split()[1:], float)
    assert model.predict(new) == pytest.approx(expected, abs=1e-5) and expected[7] > expected[2] + 4
    encoded, schema = model.encode(new), model.description["schema"]
    assert encoded[:, -1].tolist() == new.meter.isna().tolist() and encoded[1, -2] == new.meter[1]
    code = schema["table"]["columns"][0]["levels"].index("2")
    if schema.get("coded"):
        assert encoded[2:4, 0].tolist() == [code, 400]
    else:
        assert np.argwhere(encoded[2:4, :400]).tolist() == [[0, code]]


def test_the_columns_of_a_plain_frame_are_matched_by_name():
    x, y = load_iris(return_X_y=True, as_frame=True)
    fitted = easgd.Classifier(l2=0.01).fit(x, y)
    assert np.array_equal(fitted.predict_proba(x.iloc[:, ::-1]), fitted.predict_proba(x.to_numpy()))


def test_images_keep_their_axes_on_several_cores():
    x, y = load_digits(return_X_y=True)
    images = x.reshape(-1, 8, 8).astype(np.uint8)
    fitted = easgd.Classifier(layers="conv8,pool,dense32", epochs=10, workers=2).fit(images, y)
    assert fitted.summary_["workers"] == 2 and fitted.score(images, y) > 0.9
    with pytest.raises(easgd.InputError, match="shape"):
        fitted.predict(images.reshape(-1, 4, 16))


def test_a_failed_fit_keeps_the_last_model():
    x, y = load_diabetes(return_X_y=True)
    fitted = easgd.Regressor(l2=0).fit(x, y)
    before = fitted.predict(x)
    diverging = {"lr": 1e6, "optimizer": "sgd"}
    for options, kind, message in [({"hiden": 5}, easgd.InputError, "hiden"),
                                   (diverging, easgd.DivergedError, "diverged"),
                                   ({**diverging, "workers": 2}, easgd.DivergedError, "diverged")]:
        failing = pickle.loads(pickle.dumps(fitted)).set_params(**options)
        with pytest.raises(kind, match=message):
            failing.fit(x[:, :3], y)
        assert np.array_equal(failing.predict(x), before)


def test_numpy_keeps_its_threads_and_h5py_its_files_and_errors(script):
    script("""
    import easgd, h5py, numpy as np, pytest, threadpoolctl
    def threads():
        return {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    threadpoolctl.threadpool_limits(2)
    before, x = threads(), np.random.default_rng(1).random((100, 5))
    with h5py.File("mine.h5", "w") as file:
        easgd.Regressor(out="run.h5").fit(x, x[:, 0]).predict(x)
        easgd.lstsq(x, x[:, 0])
        file.create_dataset("x", data=x, compression="lzf")
        with pytest.raises(KeyError):
            file["absent"]
    assert before and threads().items() >= before.items()
    """).output()
    with h5py.File("mine.h5") as mine, h5py.File("run.h5") as run:
        assert mine["x"][:].shape == (100, 5) and run.attrs["status"] == "finished"


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_fit_and_the_next_one_works(script, workers):
    job = script(f"""
    import sys; sys.modules["sklearn"] = None
    import easgd, numpy as np
    x = np.random.default_rng(1).random((100, 5))
    try:
        easgd.Regressor(hidden=8, epochs=1e9, out="run.h5", workers={workers}).fit(x, x[:, 0])
    except KeyboardInterrupt:
        print("next", easgd.Regressor().fit(x, x[:, 0]).summary_["status"])
    """)
    job.wait_for("run.h5")
    job.process.send_signal(signal.SIGINT)
    assert "next finished" in job.output() and easgd.read_run("run.h5").status == "stopped"


def test_under_mpirun_the_ranks_fit_one_model(script):
    script("""
    import sys; sys.modules["sklearn"] = None
    import os, easgd, numpy as np, pandas as pd
    x = np.random.default_rng(1).random((500, 2))
    frame = pd.DataFrame({"a": x[:, 0], "b": np.where(x[:, 1] > 0.5, "high", "low")})
    fits = [(easgd.Regressor(hidden=8, epochs=5).fit(each, x[:, 0]), each) for each in (x, frame)]
    assert all(fit.summary_["workers"] == 2 for fit, _ in fits)
    np.save(f"{os.getpid()}.npy", [fit.predict(each) for fit, each in fits])
    """, ranks=3).output()
    first, *others = map(np.load, Path().glob("*.npy"))
    assert len(others) == 2 and all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_frame_with_dates_is_carried_forward(zone):
    times = pd.Series(pd.date_range("2020-01-05", periods=900, freq="7h", tz=zone))
    frame, y = pd.DataFrame({"when": times.mask(times.index % 50 == 1)}), np.arange(900.0)
    y[frame.when.isna()] = -5
    fitted = easgd.Regressor().fit(frame[:600], y[:600])
    assert {"when:trend", "when:day_cos", "when is missing"} < set(fitted.model_.input_names)
    assert fitted.predict(frame[600:]) == pytest.approx(y[600:], abs=1e-3)
    with pytest.raises(easgd.InputError, match="cannot be told apart"):
        fitted.predict(pd.DataFrame({"when": ["5/1/2021"]}))
