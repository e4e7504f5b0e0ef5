"""`easgd train` as scikit-learn estimators. Some messages have the words that its checks look for."""

import math
import warnings
from pathlib import Path
from typing import Any, Optional, TypeVar

import numpy as np

from . import _frames
from ._arrays import as_rows, is_sparse, per_row
from ._job import Job, start_job
from ._library import TRAIN, Array, PathLike
from ._scikit_learn import (BaseEstimator, ClassifierMixin, DataConversionWarning, NotFittedError,
                            RegressorMixin)
from ._training import Examples, class_names, needs_table, train_on_arrays, train_on_tables
from .errors import InputError
from .model import Model, model_from_bytes
from .run import Run

Self = TypeVar("Self", bound="Estimator")
Fitted = dict[str, Any]  # attributes that take effect together, once a fit has succeeded

OWN_PARAMETERS = ("workers", "random_state", "verbose")


class Estimator(BaseEstimator):
    """What the two share."""

    _label_kind: str
    model_: Model
    summary_: dict[str, Any]
    n_features_in_: int

    def __init__(self, *, workers: Optional[int] = None, random_state: Any = None, verbose: bool = False,
                 **options: Any) -> None:
        self.workers = workers
        self.random_state = random_state
        self.verbose = verbose
        vars(self).update(options)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Each option is an attribute. By scikit-learn's rule, the others start or end with an underscore."""
        return {name: value for name, value in vars(self).items() if name == name.strip("_")}

    def set_params(self: Self, **parameters: Any) -> Self:
        vars(self).update(parameters)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags, older = super().__sklearn_tags__(), self._more_tags()  # type: ignore[misc]
        tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = older["multioutput"]
        tags.non_deterministic = older["non_deterministic"]
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """The same before scikit-learn 1.6."""
        return {"multioutput": self._label_kind == "targets",
                "non_deterministic": self.workers not in (None, 1) and not vars(self).get("deterministic")}

    def fit(self: Self, X: Any, y: Any, *, validation: Optional[tuple[Any, Any]] = None, comm: Any = None,
            **per_sample: Any) -> Self:
        """Trains on an array, a sparse matrix or a frame. `validation` is a pair (X, y) of other rows.

        `sample_weight` weighs each row's loss. It is not a named parameter, which would promise scikit-learn
        that a weight of 2 gives just the model that a repeated row does.

        Under mpirun, and without `workers`, all the ranks train one model on the same data.
        """
        weights = per_sample.pop("sample_weight", None)
        for name in per_sample:
            raise TypeError(f"fit() got an unexpected keyword argument '{name}'")
        options = {name: value for name, value in self.get_params().items() if name not in OWN_PARAMETERS}
        options.update(seed=self._seed(options.get("seed")), label_kind=self._label_kind)
        with start_job(TRAIN, comm, self.workers, options, self.verbose) as job:
            if y is None:
                raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
            as_table = needs_table(X, options)
            rows = X if as_table else as_rows(X, "X")
            count, features = rows.shape[0], math.prod(rows.shape[1:])
            if count < 2 or features == 0:
                raise InputError(f"X has {count} sample(s), and training needs 2 or more" if features else
                                 f"X has 0 feature(s) (shape={rows.shape}) while a minimum of 1 is required.")
            fitted: Fitted = {"n_features_in_": features}
            if _frames.is_frame(X) and all(isinstance(name, str) for name in X.columns):
                fitted["feature_names_in_"] = np.array(_frames.column_names(X), object)
            parts = [self._examples(rows, y, fitted)]
            if weights is not None:
                parts[0].weigh(per_row(weights, "sample_weight", count, most_axes=1))
            if validation is not None:
                other_rows, other_y = validation
                parts.append(self._examples(self._align(other_rows, fitted, as_table), other_y, fitted))
            if as_table:
                train_on_tables(job, parts, options)
            else:
                train_on_arrays(job, parts)
            self._take_result(job, fitted)
        return self

    def _seed(self, seed: Any) -> Any:
        if self.random_state is not None and seed is not None:
            raise InputError("random_state and seed are one setting; give one of the two")
        if isinstance(self.random_state, np.random.RandomState):
            return self.random_state.randint(np.iinfo(np.int32).max)
        return seed if self.random_state is None else self.random_state

    def _examples(self, rows: Any, y: Any, fitted: Fitted) -> Examples:
        """The first call of a fit adds what it learns of the labels to `fitted`."""
        raise NotImplementedError

    def _take_result(self, job: Job, fitted: Fitted) -> None:
        outcome = job.outcome()
        assert outcome
        # The run file is on rank 0's host.
        model = model_from_bytes(job.share(0, Path(outcome["run"]).read_bytes() if job.rank == 0 else b""))
        if "classes_" in fitted and model.outputs != len(fitted["classes_"]):
            raise InputError(f"y has {len(fitted['classes_'])} classes, but the model has {model.outputs}")
        vars(self).pop("feature_names_in_", None)
        vars(self).update(fitted, model_=model, summary_=outcome["summary"])

    def _align(self, X: Any, fitted: Fitted, as_table: bool) -> Any:
        """Other rows, with the columns of those that it is fitted to."""
        if as_table:
            if not _frames.is_frame(X):
                raise InputError("X must be a frame, like the one with categories or missing cells in fit")
            return X
        if _frames.is_frame(X) and "feature_names_in_" in fitted:
            X = _frames.select(X, fitted["feature_names_in_"])
        rows = as_rows(X, "X")
        if rows.columns != fitted["n_features_in_"]:
            raise InputError(f"X has {rows.columns} features, but {type(self).__name__} is expecting "
                             f"{fitted['n_features_in_']} features as input")
        return rows

    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")
        return self.model_

    def _rows(self, X: Any) -> Any:
        return self._align(X, vars(self), "table" in self._model().description["schema"])

    @property
    def run_(self) -> Run:
        """The settings and the traces of the fit."""
        return self._model().run

    @property
    def coef_(self) -> Array:
        """Of a model without hidden layers, in your units."""
        return self._linear_part("model/coefficients")

    @property
    def intercept_(self) -> Array:
        return self._linear_part("model/intercept")

    def _linear_part(self, path: str) -> Array:
        if path not in self.run_.arrays:
            raise AttributeError("a model with hidden layers has no coefficients and no intercept")
        return self.run_.arrays[path]

    def to_onnx(self, path: PathLike, dtype: Any = None) -> None:
        """As Model.to_onnx."""
        self._model().to_onnx(path, dtype)


def label_vector(y: Any, rows: int) -> Array:
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        warnings.warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning, 4)
        labels = labels[:, 0]
    if is_sparse(y) or labels.shape != (rows,):
        raise InputError(f"y should be a 1d array with a label for each of {rows} rows, but its shape is "
                         f"{np.shape(y)}")
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        labels = np.array(labels.tolist(), None if all(np.isreal(label) for label in labels) else object)
        if labels.dtype == object:
            raise InputError("Unknown label type: y has missing labels, or both words and numbers")
    if labels.dtype.kind == "c":
        raise InputError("y must hold labels: Complex data not supported")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise InputError("y contains NaN or infinity")
    if labels.dtype.kind == "f" and (labels != np.round(labels)).any():
        raise InputError("Unknown label type: y is continuous; easgd.Regressor predicts numbers")
    return labels


class Classifier(ClassifierMixin, Estimator):
    """A logistic or softmax model, or with `hidden`, `layers` or `model` a network.

    Options are those of `easgd train`, and `fit` checks them. `workers` is the number of cores, or -1 for
    all; `random_state` is the option `seed`; `verbose` prints the library's notes.
    """

    _label_kind = "classes"
    classes_: Array

    def _examples(self, rows: Any, y: Any, fitted: Fitted) -> Examples:
        labels = label_vector(y, rows.shape[0])
        classes = fitted.setdefault("classes_", np.unique(labels))
        if len(classes) < 2:
            raise InputError(f"y has only one class, {classes[0]}")
        if not np.isin(labels, classes).all():
            raise InputError("the validation labels have a class that y does not")
        return Examples(rows, np.searchsorted(classes, labels).astype(np.float64),
                        class_names=class_names(classes))

    def predict(self, X: Any) -> Array:
        places = self._model().class_places(self._rows(X))
        labels: Array = self.classes_[places]
        return labels

    def predict_proba(self, X: Any) -> Array:
        """Rows x classes, in the order of `classes_`."""
        return self._model().predict_proba(self._rows(X))


class Regressor(RegressorMixin, Estimator):
    """A linear model of one target or several, or with `hidden`, `layers` or `model` a network.

    Options are as for Classifier.
    """

    _label_kind = "targets"
    _target_shape: tuple[int, ...]

    def _examples(self, rows: Any, y: Any, fitted: Fitted) -> Examples:
        targets = per_row(y, "y", rows.shape[0], most_axes=2)
        shape = fitted.setdefault("_target_shape", targets.shape[1:])
        if math.prod(targets.shape[1:]) != math.prod(shape):
            raise InputError("the validation rows have another number of targets than y")
        if not np.isfinite(targets).all():
            raise InputError("y contains NaN or infinity")
        return Examples(rows, targets, target_names=_frames.column_names(y) if _frames.is_frame(y) else None)

    def predict(self, X: Any) -> Array:
        """With the axes that y had."""
        predictions = self._model().predict(self._rows(X))
        return predictions.reshape(len(predictions), *self._target_shape)

    def _linear_part(self, path: str) -> Array:
        part = super()._linear_part(path)
        return part.reshape((*self._target_shape, *part.shape[1:]))
