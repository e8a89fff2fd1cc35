"""Waiting on conditions, so that a slow machine makes a test slow and not red."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(condition: Callable[[], T | None], what: str, timeout: float = 120, interval: float = 0.25) -> T:
    """Returns the condition's first true value. An OSError, such as a server not yet listening, means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        last: object
        try:
            if value := condition():
                return value
            last = value
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; last saw {last!r}")
        time.sleep(interval)
