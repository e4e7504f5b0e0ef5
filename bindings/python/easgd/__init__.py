"""Elastic Averaging SGD over MPI: estimators, trained models, minimisation and least squares.

The work is done by libeasgd. Keyword options are the program's flags, with underscores. For PyTorch, import
easgd.torch.
"""

from typing import TYPE_CHECKING, Any

from . import _library
from .errors import (CallbackError, DivergedError, Error, FileError, InputError, MPIError, OutOfMemoryError,
                     Stopped)
from .model import Model, load
from .optimize import Result, lstsq, minimize
from .run import Run, read_run

if TYPE_CHECKING:
    from .estimators import Classifier, Regressor

__all__ = ["CallbackError", "Classifier", "DivergedError", "Error", "FileError", "InputError", "MPIError",
           "Model", "OutOfMemoryError", "Regressor", "Result", "Run", "Stopped", "load", "lstsq", "minimize",
           "read_run"]


def __getattr__(name: str) -> Any:
    """Importing scikit-learn takes a second, so the estimators wait until they are asked for."""
    if name in ("Classifier", "Regressor"):
        from . import estimators
        return getattr(estimators, name)
    if name == "__version__":
        return _library.models().easgd_version().decode()
    raise AttributeError(f"module 'easgd' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
