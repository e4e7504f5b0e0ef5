"""Ctrl-C, a scheduler's signals and uncaught exceptions, which must reach every rank."""

import os
import signal
import socket
import sys
import threading
import time
from functools import cache
from typing import Any, Optional

from ._library import jobs
from .errors import CallbackError, Error, Stopped

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)
INTERRUPTED_STATUS = 128 + signal.SIGINT
SECONDS_FOR_A_TRACEBACK = 2


def exception_for(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(Stopped.exit_status)


class StopOnSignals:
    """While it is open, a signal that would end the process makes the job save and stop, and is raised
    afterwards. One that the program handles or ignores keeps its treatment.

    Python runs no handler while its main thread is in the library, so a thread reads the signals' numbers
    from the wakeup descriptor.
    """

    current: Optional["StopOnSignals"] = None

    def __init__(self) -> None:
        self.received = 0
        self.handlers: dict[int, Any] = {}

    def __enter__(self) -> "StopOnSignals":
        if threading.current_thread() is not threading.main_thread() or StopOnSignals.current:
            return self
        StopOnSignals.current = self
        self.reader, self.writer = socket.socketpair()
        self.writer.setblocking(False)
        self.earlier_wakeup = signal.set_wakeup_fd(self.writer.fileno(), warn_on_full_buffer=False)
        self.handlers = {number: signal.getsignal(number) for number in STOPPING
                         if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler)}
        for number in self.handlers:
            signal.signal(number, self.note)
        self.watcher = threading.Thread(target=self.watch, name="easgd signals", daemon=True)
        self.watcher.start()
        return self

    def note(self, number: int, frame: object) -> None:
        if self.received == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = self.received or number

    def watch(self) -> None:
        while (number := self.reader.recv(1)) != b"":
            if number[0] in self.handlers:
                jobs().easgd_request_stop()
            elif self.earlier_wakeup >= 0:
                os.write(self.earlier_wakeup, number)

    def restore(self) -> None:
        StopOnSignals.current = None
        signal.set_wakeup_fd(self.earlier_wakeup)
        for number, handler in self.handlers.items():
            signal.signal(number, handler)

    def __exit__(self, *raised: object) -> None:
        if StopOnSignals.current is self:
            self.restore()
            with self.reader, self.writer:
                self.writer.shutdown(socket.SHUT_WR)
                self.watcher.join()
        if self.received:
            raise exception_for(self.received) from None


def forget_in_child() -> None:
    """A signal to a data loader's process is not one to the job."""
    if StopOnSignals.current:
        StopOnSignals.current.restore()


os.register_at_fork(after_in_child=forget_in_child)


@cache
def end_all_ranks_on_exception() -> None:
    """The other ranks would wait for ever for one that had left."""
    report = sys.excepthook

    def report_and_abort(kind: type[BaseException], raised: BaseException, traceback: Any) -> None:
        try:
            if isinstance(raised, (CallbackError, Stopped)):  # the rank with the cause speaks first
                time.sleep(SECONDS_FOR_A_TRACEBACK)
            report(kind, raised, traceback)
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            jobs().easgd_abort(raised.exit_status if isinstance(raised, Error)
                               else INTERRUPTED_STATUS if isinstance(raised, KeyboardInterrupt) else 1)

    sys.excepthook = report_and_abort
