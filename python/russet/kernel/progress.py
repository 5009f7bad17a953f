"""How long work tells its caller how far it has come."""

from collections.abc import Callable
from typing import TypeAlias

OnProgress: TypeAlias = Callable[[int, int], object]
"""Told the amount so far, and the whole amount or else 0."""


def ignore_progress(done: int, total: int) -> None:
    pass
