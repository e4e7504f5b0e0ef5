"""Run files, of any command."""

import json
from ctypes import byref, c_void_p
from dataclasses import dataclass, field
from typing import Any

from ._library import Array, PathLike, StoredArray, c_text, check_model_status, models


@dataclass(eq=False)
class Run:
    """What a run file held when it was read. It is indexed as the file is: run["center/train_loss"]."""

    status: str
    settings: dict[str, Any] = field(repr=False)
    summary: dict[str, Any]  # empty until the run has ended
    attributes: dict[str, Any] = field(repr=False)  # of the root, such as command and workers
    arrays: dict[str, Array] = field(repr=False)  # by their paths

    def group(self, name: str) -> dict[str, Array]:
        return {path[len(name) + 1:]: array for path, array in self.arrays.items()
                if path.startswith(name + "/")}

    @property
    def center(self) -> dict[str, Array]:
        """The columns of a trace with a row for each evaluation of the center."""
        return self.group("center")

    @property
    def workers(self) -> dict[str, Array]:
        """The columns of a trace with a row for each report of a worker."""
        return self.group("workers")

    @property
    def trials(self) -> list[dict[str, Any]]:
        """The trials of a search, each with its figures and, under "options", the values of any varied."""
        columns, combinations = self.group("trials"), self.summary.get("combinations")
        rows = [dict(zip(columns, row)) for row in zip(*(column.tolist() for column in columns.values()))]
        return [{**row, "options": combinations[int(row["combination"]) - 1] if combinations else {}}
                for row in rows]

    @property
    def traces(self) -> dict[str, dict[str, Array]]:
        return {"center": self.center, "workers": self.workers}

    def __getitem__(self, path: str) -> Any:
        path = path.strip("/")
        if path in ("settings", "summary"):
            return getattr(self, path)
        return self.group(path) or self.arrays[path]

    def __contains__(self, path: str) -> bool:
        try:
            return self[path] is not None
        except KeyError:
            return False


def read_run(path: PathLike) -> Run:
    """The settings, the summary and the traces of a run, which may still be going on."""
    library, handle, stored = models(), c_void_p(), StoredArray()
    check_model_status(library.easgd_run_open(c_text(path), byref(handle)))
    try:
        root = json.loads(library.easgd_run_description(handle))
        arrays = {}
        for name in root.pop("arrays"):
            check_model_status(library.easgd_run_array(handle, c_text(name), byref(stored)))
            arrays[name.lstrip("/")] = stored.copy()
    finally:
        library.easgd_run_close(handle)
    return Run(root["status"], root.pop("settings"), root.pop("summary"), root, arrays)
