"""scikit-learn's base classes, or the little of them that an estimator needs where it is not installed."""

from typing import TYPE_CHECKING, Any

import numpy as np


class BaseEstimator:
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        raise NotImplementedError

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items() if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"


class ClassifierMixin:
    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))


class RegressorMixin:
    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, as a mean over the targets."""
        def mean(values: Any) -> Any:
            return np.average(values, axis=0, weights=sample_weight)

        predicted = self.predict(X)
        y = np.reshape(np.asarray(y), predicted.shape)
        return float(np.mean(1 - mean((y - predicted) ** 2) / mean((y - mean(y)) ** 2)))


class NotFittedError(ValueError, AttributeError):
    pass


class DataConversionWarning(UserWarning):
    pass


if not TYPE_CHECKING:
    try:
        from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: F401, F811
        from sklearn.exceptions import DataConversionWarning, NotFittedError  # noqa: F401, F811
    except ImportError:
        pass
