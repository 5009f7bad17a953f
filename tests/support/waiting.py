"""Waiting, with a bound, for something that another process or thread does."""

import time


def eventually(condition, seconds=30):
    """Give the first true value of `condition()`, or fail."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.01)
    return value
