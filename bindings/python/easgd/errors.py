"""An exception for each status of the library. Its text is the library's message."""


class Error(Exception):
    """The base of all the others."""

    exit_status = 1  # of a job of several ranks, if nothing catches it


class InputError(Error, ValueError):
    """A bad option, bad data, or an output that exists."""

    exit_status = 2


class DivergedError(Error, ArithmeticError):
    """The run diverged, or did not converge."""

    exit_status = 3


class Stopped(Error):
    """The run saved and stopped on request. `resume=True` goes on from there."""

    exit_status = 75


class CallbackError(Error, RuntimeError):
    """Your code raised an exception on another rank."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class OutOfMemoryError(Error, MemoryError):
    """The job does not fit in memory."""


class MPIError(Error, RuntimeError):
    """MPI failed, or a rank fell silent."""


OK, INPUT, DIVERGED, STOPPED, CALLBACK, IO, MEMORY, MPI = range(8)  # easgd_status

BY_STATUS: dict[int, type[Error]] = {INPUT: InputError, DIVERGED: DivergedError, STOPPED: Stopped,
                                     CALLBACK: CallbackError, IO: FileError, MEMORY: OutOfMemoryError,
                                     MPI: MPIError}


def error_for(status: int, message: bytes) -> Error:
    return BY_STATUS.get(status, Error)(message.decode(errors="replace"))
