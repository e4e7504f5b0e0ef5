"""A handle of libeasgd, with its options, its callbacks and its errors."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from ctypes import byref, c_size_t, c_void_p, create_string_buffer, sizeof
from typing import Any, Optional

import numpy as np

from ._library import LOG, c_text, jobs
from ._signals import end_all_ranks_on_exception
from .errors import Error, InputError, error_for

ALONE = object()  # as a communicator: this process, even under a launcher

# A list is one value with commas in it, but for these, which take each of its items as a value.
REPEATING = {"x", "y", "target", "labels", "ignore", "categorical", "numeric", "missing", "not-missing",
             "validate", "export"}

logger = logging.getLogger("easgd")


def option_text(value: Any) -> str:
    if isinstance(value, (bool, np.bool_)):
        return "yes" if value else "no"
    if isinstance(value, Mapping):
        return ",".join(f"{key}={option_text(each)}" for key, each in value.items())
    if isinstance(value, (list, tuple, np.ndarray)):
        return ",".join(map(option_text, np.ravel(value) if isinstance(value, np.ndarray) else value))
    return os.fsdecode(value) if isinstance(value, (bytes, os.PathLike)) else str(value)


def option_pairs(options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """None leaves an option to the library."""
    for name, value in options.items():
        key = name.replace("_", "-")
        for each in value if key in REPEATING and isinstance(value, (list, tuple)) else [value]:
            if each is not None:
                yield key, option_text(each)


class Job:
    """Opening and closing it are collective. `comm` is one of mpi4py, ALONE, or None for all the ranks that a
    launcher started."""

    def __init__(self, kind: int, comm: Any, options: Mapping[str, Any], verbose: bool = False) -> None:
        self.library = jobs()
        self.handle = c_void_p()
        self.raised: Optional[BaseException] = None  # by a callback on this rank
        self.callbacks: list[Any] = []  # ctypes frees one with its last reference
        try:
            self.check(self.create(kind, comm))
            self.rank: int = self.library.easgd_rank(self.handle)
            self.ranks: int = self.library.easgd_ranks(self.handle)
            if self.ranks > 1:
                end_all_ranks_on_exception()
            self.set(options)
        except BaseException:
            self.close()
            raise

        def log(user: None, line: bytes) -> None:
            text = line.decode(errors="replace").rstrip("\n")
            logger.info("%s", text)
            if verbose:
                print(text, file=sys.stderr)

        self.library.easgd_set_log(self.handle, self.callback(LOG, log), None)

    def create(self, kind: int, comm: Any) -> int:
        if comm is None:
            return int(self.library.easgd_create_world(kind, byref(self.handle)))
        if comm is ALONE:
            return int(self.library.easgd_create_alone(kind, byref(self.handle)))
        if not hasattr(comm, "py2f") or not hasattr(comm, "Get_rank"):
            raise TypeError(f"comm must be a communicator of mpi4py, not {type(comm).__name__}")
        if not comm:
            raise InputError("comm is the null communicator")
        return int(self.library.easgd_create_fortran(kind, comm.py2f(), byref(self.handle)))

    def set(self, options: Mapping[str, Any]) -> None:
        for key, text in option_pairs(options):
            self.check(self.library.easgd_set(self.handle, c_text(key), c_text(text)))

    def callback(self, signature: Any, function: Callable[..., None]) -> Any:
        """ctypes would swallow an exception, so it fails the job and is raised again by `check`."""
        def guarded(*arguments: Any) -> int:
            try:
                function(*arguments)
                return 0
            except BaseException as raised:
                self.raised = self.raised or raised
                return 1

        self.callbacks.append(signature(guarded))
        return self.callbacks[-1]

    def error(self, status: int) -> Error:
        return error_for(status, self.library.easgd_message(self.handle))

    def check(self, status: int) -> None:
        raised, self.raised = self.raised, None
        if raised:
            raise raised
        if status:
            raise self.error(status)

    def outcome(self) -> Optional[dict[str, Any]]:
        """The last job's status, reason, run file and summary, if it got as far as to start."""
        found = self.library.easgd_last_result(self.handle)
        if not found:
            return None
        return {"status": found[0].status.decode(), "reason": found[0].reason.decode(),
                "run": os.fsdecode(found[0].run), "summary": json.loads(found[0].summary)}

    def share(self, root: int, contents: bytes) -> bytes:
        """Collective. That rank's bytes."""
        if self.ranks == 1:
            return contents
        size = c_size_t(len(contents))
        self.check(self.library.easgd_broadcast(self.handle, root, byref(size), sizeof(size)))
        shared = create_string_buffer(contents if self.rank == root else b"", size.value)
        self.check(self.library.easgd_broadcast(self.handle, root, shared, size))
        return shared.raw

    def close(self) -> None:
        self.library.easgd_destroy(self.handle)
        self.handle = c_void_p()
        self.callbacks.clear()

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()


def core_count(workers: Any) -> Any:
    """-1 stands for every core, as in scikit-learn."""
    return len(os.sched_getaffinity(0)) if workers == -1 else workers


def start_job(kind: int, comm: Any, workers: Any, options: Mapping[str, Any], verbose: bool) -> Job:
    """For training and solving. With `workers` the job is this process's own, even under a launcher."""
    if workers is not None and comm is not None:
        raise InputError("workers starts processes, and comm names ranks that are there; give one of the two")
    return Job(kind, comm if workers is None else ALONE, {**options, "workers": core_count(workers)}, verbose)
