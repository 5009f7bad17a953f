"""A switch that several features may hold at once, each for a reason of its own."""

from collections.abc import Callable


class Holds:
    """Tells `apply` whether any reason is left."""

    def __init__(self, apply: Callable[[bool], object]) -> None:
        self._apply = apply
        self._reasons: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._reasons)

    def set(self, reason: str, held: bool) -> None:
        if held:
            self._reasons.add(reason)
        else:
            self._reasons.discard(reason)
        self._apply(bool(self._reasons))
