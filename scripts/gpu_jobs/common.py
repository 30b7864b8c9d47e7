"""What the jobs share. A job raises if its result is wrong."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def random(*shape: int) -> Any:
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def check(what: str, actual: Any, expected: Any, tolerance: float = 1e-3) -> None:
    """The largest difference, relative to the largest expected value, must be within bounds."""
    error = np.abs(np.asarray(actual) - np.asarray(expected)).max() / np.abs(expected).max()
    if not error <= tolerance:
        raise AssertionError(f"{what} is wrong by {error}")


def timings(step: Callable[[], object]) -> dict[str, Any]:
    """When the first step was done, and the median seconds of the later ones."""
    step()
    first = time.monotonic()
    marks = [first]
    while len(marks) < 10 or marks[-1] - first < 1:
        step()
        marks.append(time.monotonic())
    return {"first": first, "step": statistics.median(np.diff(marks))}
