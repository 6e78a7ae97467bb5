"""The ``progress=`` argument."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np


class Progress(NamedTuple):
    """How far a job has come; what a ``progress=`` function receives."""

    iteration: int
    """Steps done so far: iterations, or the problems of a batch."""
    limit: int
    """The most steps that there will be."""
    error: float | None
    """What the job drives toward zero, such as the duality gap, where it is known."""


ProgressArgument: TypeAlias = Callable[[Progress], object] | bool | None
"""A function, which may return ``False`` to cancel; or ``True`` to print to standard error."""

Callback: TypeAlias = Callable[[int, int, float | None], bool]


def as_callback(progress: ProgressArgument) -> Callback | None:
    """Return the function that the core calls, which says whether to go on."""
    if progress is None or progress is False:
        return None
    report = _Printer() if progress is True else progress
    if not callable(report):
        raise TypeError(f"progress must be a function or True, not {progress!r}")

    def proceed(iteration: int, limit: int, error: float | None) -> bool:
        answer = report(Progress(iteration, limit, error))
        # Only a boolean cancels: a function may well return None or a count by accident.
        return not isinstance(answer, bool | np.bool_) or bool(answer)

    return proceed


class _Printer:
    """Prints a line at most once a second."""

    def __init__(self) -> None:
        self._due = 0.0

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + 1
            error = "" if progress.error is None else f", error {progress.error:.1e}"
            print(f"step {progress.iteration} of at most {progress.limit}{error}", file=sys.stderr)
