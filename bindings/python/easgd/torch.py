"""Trains any PyTorch module with any optimizer on easgd's engine."""

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from ctypes import c_char_p, c_void_p, cast
from typing import Any, Optional

import numpy as np
import torch

from ._arrays import address
from ._job import Job
from ._library import MINIMIZE, OWN_OPTIMIZER, RESTORE, SAVE, TYPES, VALIDATION, array_at
from ._signals import StopOnSignals
from ._tensors import Slot, Vector, assign, deserialised, serialised
from .errors import OK, STOPPED, InputError, MPIError

__all__ = ["Elastic"]


class Elastic:
    """One run, in a script that is the same on every rank.

        with Elastic(model, optimizer, rows=len(x), batch=64, epochs=3, out="run.h5") as run:
            for rows in run:
                optimizer.zero_grad()
                loss = criterion(model(x[rows]), y[rows])
                loss.backward()
                run.step(loss)

    Every rank starts from rank 0's model and ends with the center. With more than one rank, rank 0 serves the
    others inside the loop and gets no batch. Options are those of the library.

    validate  called on rank 0 with the model, which then holds the center; gives a loss, or (loss, accuracy)
    state     further objects with a state_dict, such as a scheduler, for the checkpoints
    threads   of PyTorch during the run. With several ranks it is 1, unless OMP_NUM_THREADS is set
    comm      a communicator of mpi4py, in place of all the job's ranks
    """

    rank: int
    ranks: int

    def __init__(self, model: torch.nn.Module, optimizer: Any, *,
                 validate: Optional[Callable[[Any], Any]] = None, state: Sequence[Any] = (),
                 threads: Optional[int] = None, comm: Any = None, verbose: bool = False,
                 **options: Any) -> None:
        if not isinstance(model, torch.nn.Module):
            raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
        if not hasattr(optimizer, "param_groups"):
            raise TypeError(f"optimizer must be one of torch.optim, not {type(optimizer).__name__}")
        if options.get("lr") is not None:
            raise InputError("lr belongs to your optimizer; the options schedule and warmup scale it")
        self.model, self.optimizer = model, optimizer
        self.fraction = 0.0  # of the planned run, that all workers together have done
        self.steps = 0  # that this worker has taken, over all resumes
        self.status = "new"  # "running", and then as in the run file
        self.summary: dict[str, Any] = {}
        self._validate, self._stateful, self._threads = validate, [optimizer, *state], threads
        self._rate: Optional[float] = None  # the schedule's factor, while a batch waits for its step
        self._job = Job(MINIMIZE, comm, options, verbose)
        self.rank, self.ranks = self._job.rank, self._job.ranks

    def __enter__(self) -> "Elastic":
        if self.status != "new":
            raise InputError("this run is closed or already open; make another Elastic")
        job, self.status = self._job, "failed"
        with ExitStack() as stack:
            stack.enter_context(job)
            self._vector = vector = Vector(self.model, self.optimizer)
            vector.gather()
            stack.callback(vector.release)
            self._share(0, vector.outside + vector.transient)
            self._limit_threads(stack)
            self._set_callbacks()
            x, lower = vector.flat.numpy(), vector.lower_bounds()
            if lower is not None:
                job.check(job.library.easgd_set_bounds(job.handle, x.size, address(lower), None))
            stack.enter_context(StopOnSignals())
            job.check(job.library.easgd_begin(job.handle, TYPES[x.dtype], x.size, address(x), OWN_OPTIMIZER))
            self._open = stack.pop_all()
        self.status = "running"
        return self

    def __iter__(self) -> Iterator[torch.Tensor]:
        """The row numbers of each of this rank's batches; empty without the option `rows`."""
        self._check_running()
        job = self._job
        while True:
            if self._rate is not None:
                raise InputError("each batch must end with run.step(loss)")
            found = job.library.easgd_next(job.handle)
            if not found:
                break
            step = found[0]
            self._vector.scatter()
            self.fraction, self.steps, self._rate = step.fraction, step.step, step.learning_rate
            yield torch.from_numpy(np.array(step.rows[:step.count], np.int64))
            self._check_running()
        self._end(left_early=False)

    def step(self, loss: Any) -> None:
        """The optimizer's step and the exchange. `loss` is the batch's mean, or a closure that returns it."""
        self._check_running()
        if self._rate is None:
            raise InputError("run.step(loss) belongs in the loop over the run, once for each batch")
        groups = self.optimizer.param_groups if self._rate != 1 else []
        rates = [group["lr"] for group in groups]
        try:
            for group in groups:
                group["lr"] = group["lr"] * self._rate
            if callable(loss):
                loss = self.optimizer.step(loss)
            else:
                self.optimizer.step()
        finally:
            for group, rate in zip(groups, rates):
                group["lr"] = rate
        self.exchange(loss)

    def exchange(self, loss: Any) -> None:
        """In place of `step`, when you have stepped the optimizer yourself."""
        self._check_running()
        value = number(loss, "the loss")
        self._vector.gather()
        self._rate = None
        self.steps += 1
        self._job.library.easgd_exchange(self._job.handle, value)  # a failure ends the loop

    def __exit__(self, kind: Any, raised: Optional[BaseException], trace: Any) -> None:
        if self.status != "running":
            return
        if raised is None:
            self._end(left_early=True)
            return
        text = f"rank {self.rank} raised {traceback.format_exception_only(kind, raised)[-1].strip()}"
        with self._open:
            self._job.library.easgd_fail(self._job.handle, text.encode(errors="replace"))
            self._job.library.easgd_end(self._job.handle)
            self.status = "failed"

    def _check_running(self) -> None:
        if self.status != "running":
            raise InputError("open the run first: with Elastic(...) as run" if self.status == "new" else
                             "the run is closed")

    def _end(self, left_early: bool) -> None:
        job = self._job
        with self._open:
            status = job.library.easgd_end(job.handle)
            outcome = job.outcome() or {"status": "failed", "summary": {}}
            self.status, self.summary = outcome["status"], outcome["summary"]
            if status != STOPPED:
                job.check(status)
            stop = job.error(status)
            with suppress(MPIError):  # a run can finish without a lost rank, but a broadcast cannot
                self._share(min(1, self.ranks - 1), self._vector.outside)
                if status == STOPPED:
                    left_early = any([job.share(rank, bytes([left_early]))[0] for rank in range(self.ranks)])
            if status == OK:
                self.fraction = 1.0
            elif not left_early:  # to leave the loop is no error, on that rank or on the others
                raise stop

    def _share(self, root: int, slots: list[Slot]) -> None:
        if self.ranks > 1:
            own = serialised([slot.tensor.detach() for slot in slots]) if self.rank == root else b""
            shared = self._job.share(root, own)
            if self.rank != root:
                assign(slots, deserialised(shared))

    def _limit_threads(self, stack: ExitStack) -> None:
        """Each rank would otherwise start a thread for every core."""
        threads = self._threads or (1 if self.ranks > 1 and "OMP_NUM_THREADS" not in os.environ else None)
        if threads:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)

    def _set_callbacks(self) -> None:
        job = self._job
        job.library.easgd_set_state(job.handle, job.callback(SAVE, self._save),
                                    job.callback(RESTORE, self._restore), None)
        if self._validate:
            job.library.easgd_set_validation(job.handle, job.callback(VALIDATION, self._score), None)

    def _save(self, user: None, memory: Any, size: Any) -> None:
        self._saved = serialised({"state": [each.state_dict() for each in self._stateful],
                                  "outside": [slot.tensor.detach() for slot in self._vector.outside],
                                  "random": torch.get_rng_state()})
        memory[0], size[0] = cast(c_char_p(self._saved), c_void_p), len(self._saved)

    def _restore(self, user: None, memory: int, size: int) -> None:
        saved = deserialised(array_at(memory, size, np.uint8).tobytes())
        if len(saved["state"]) != len(self._stateful):
            raise InputError(f"the saved run has {len(saved['state']) - 1} objects in `state`, "
                             f"but this one has {len(self._stateful) - 1}")
        for each, state in zip(self._stateful, saved["state"]):
            each.load_state_dict(state)
        assign(self._vector.outside, saved["outside"])
        torch.set_rng_state(saved["random"])

    def _score(self, user: None, size: int, center: int, loss: Any, accuracy: Any) -> None:
        assert self._validate
        vector = self._vector
        modes = [(module, module.training) for module in self.model.modules()]
        vector.show(torch.from_numpy(array_at(center, size, vector.flat.numpy().dtype).copy()))
        try:
            with torch.no_grad():
                figures = self._validate(self.model.eval())
        finally:
            vector.show(vector.flat)
            for module, training in modes:
                module.training = training
        for out, figure in zip((loss, accuracy), figures if isinstance(figures, Sequence) else [figures]):
            out[0] = np.nan if figure is None else number(figure, "a figure of validate")


def number(value: Any, name: str) -> float:
    try:
        return float(value.item() if isinstance(value, torch.Tensor) else value)
    except (TypeError, ValueError, RuntimeError):
        found = f"a tensor of the shape {tuple(value.shape)}" if torch.is_tensor(value) else repr(value)
        raise InputError(f"{name} must be one number, not {found}") from None
