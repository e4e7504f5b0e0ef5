"""Minimising a function of your own, and least squares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Optional

import numpy as np

from ._arrays import address, as_data, as_rows, numbers, per_row
from ._job import Job, option_text, start_job
from ._library import GRADIENT, MINIMIZE, SOLVE, Array, array_at
from ._signals import StopOnSignals
from .errors import DIVERGED, OK, InputError


@dataclass(eq=False)
class Result:
    """The same on every rank."""

    x: Array
    success: bool
    message: str  # why it ended
    summary: dict[str, Any] = field(repr=False)  # every figure, as --json names them
    rank: int = field(repr=False)  # of this process, so that one of them can print

    @property
    def fun(self) -> float:
        """The last loss of `minimize`, or the norm of the residual of `lstsq`."""
        figure = self.summary.get("residual_norm", self.summary.get("train_loss"))
        return np.nan if figure is None else float(figure)


def result_of(job: Job, status: int, x: Array) -> Result:
    outcome = job.outcome() or {"reason": "", "summary": {}}
    message = outcome["reason"] if status == OK else str(job.error(status))
    return Result(x, status == OK, message, outcome["summary"], job.rank)


def bound_vectors(bounds: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    def vector(limit: Any, free: float) -> Array:
        if isinstance(limit, list):
            limit = np.reshape([free if each is None else each for each in limit], shape)
        return np.ascontiguousarray(np.broadcast_to(free if limit is None else limit, shape), np.float64)

    try:
        if hasattr(bounds, "lb"):
            lower, upper = bounds.lb, bounds.ub
        elif not (isinstance(bounds, np.ndarray) or any(isinstance(each, (list, tuple)) for each in bounds)):
            lower, upper = bounds
        else:
            lower, upper = [low for low, _ in bounds], [high for _, high in bounds]
        return vector(lower, -np.inf), vector(upper, np.inf)
    except (TypeError, ValueError):
        raise InputError(f"bounds must be a pair (low, high) for each entry of x0, whose shape is {shape}; "
                         "or one pair, of numbers or NumPy arrays; or a scipy.optimize.Bounds") from None


def minimize(fun: Callable[..., tuple[Any, Any]], x0: Any, bounds: Any = None, comm: Any = None, *,
             verbose: bool = False, **options: Any) -> Result:
    """Minimises `fun(x)`, which returns the loss and its gradient, on every rank of the job or of `comm`.

    With the option `rows` it is `fun(x, rows)`, which gives the mean over those row numbers. A run that
    diverges or does not converge returns its last good center, with `success` false.
    """
    with Job(MINIMIZE, comm, options, verbose) as job:
        if not callable(fun):
            raise TypeError(f"fun must be a function, not {type(fun).__name__}")
        x = numbers(x0, "x0", np.float32 if getattr(x0, "dtype", None) == np.float32 else np.float64).copy()
        if x.size == 0 or not np.isfinite(x).all():
            raise InputError("x0 must have at least one entry, and no NaN or infinity")
        if bounds is not None:
            lower, upper = bound_vectors(bounds, x.shape)
            job.check(job.library.easgd_set_bounds(job.handle, x.size, address(lower), address(upper)))

        def evaluate(user: None, batch: Any, point: int, loss: Any, gradient: int) -> None:
            # Copies, since the function may keep or change its arguments.
            arguments = [array_at(point, x.size, x.dtype).reshape(x.shape).copy()]
            if batch[0].rows:
                arguments.append(np.ctypeslib.as_array(batch[0].rows, (batch[0].count,)).copy())
            answer = fun(*arguments)
            if not isinstance(answer, (tuple, list)) or len(answer) != 2 or np.size(answer[0]) != 1:
                raise InputError("fun must return a pair: the loss, which is one number, and its gradient")
            slopes = numbers(answer[1], "the gradient", x.dtype)
            if slopes.shape not in (x.shape, (x.size,)):
                raise InputError(f"the gradient has the shape {slopes.shape}, but x has {x.shape}")
            loss[0] = numbers(answer[0], "the loss", np.float64).item()
            array_at(gradient, x.size, x.dtype)[:] = slopes.ravel()

        run = job.library.easgd_minimize_float if x.dtype == np.float32 else job.library.easgd_minimize
        with StopOnSignals():
            status = run(job.handle, x.size, address(x), job.callback(GRADIENT, evaluate), None)
            job.check(OK if status == DIVERGED else status)
        return result_of(job, status, x)


def lstsq(a: Any, b: Any, *, weights: Any = None, bounds: Optional[tuple[Any, Any]] = None,
          workers: Optional[int] = None, comm: Any = None, verbose: bool = False, **options: Any) -> Result:
    """The x that minimises |a x - b|, for a dense or sparse `a`, by the methods of `easgd solve`.

    `b` may have a column for each of several right-hand sides. `bounds` is one (low, high) for all of x.
    If the tolerance is not reached, the DivergedError has the best x in its attribute `result`.
    """
    if isinstance(bounds, (tuple, list)):
        options["bounds"] = ":".join("" if end is None else option_text(end) for end in bounds)
    else:
        options["bounds"] = bounds
    with start_job(SOLVE, comm, workers, options, verbose) as job:
        matrix = as_rows(a, "a")
        if len(matrix.shape) > 2:
            raise InputError(f"a must be a matrix, but its shape is {matrix.shape}")
        right = per_row(b, "b", matrix.shape[0], most_axes=2)
        weights = None if weights is None else per_row(weights, "weights", matrix.shape[0], most_axes=1)
        intercept = option_text(options.get("intercept")).lower() in ("yes", "true", "on", "1")
        x = np.zeros((matrix.columns + intercept, *right.shape[1:]))
        with StopOnSignals():
            status = job.library.easgd_solve(job.handle, as_data(matrix, right, weights), x.size, address(x))
        if status == DIVERGED:
            error = job.error(status)
            setattr(error, "result", result_of(job, status, x))
            raise error
        job.check(status)
        return result_of(job, status, x)
