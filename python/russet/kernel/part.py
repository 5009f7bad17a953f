"""A feature's share of an engine's state."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from russet.kernel.engine import Connection, Engine


@dataclass(frozen=True, slots=True)
class Shutdown:
    save: bool | None = None
    """`None` leaves it to the `save` setting."""
    force: bool = False


class Part:
    """`Engine.part` makes one on first use, so that a feature costs nothing until then.

    The engine calls these methods with its lock held.
    """

    def __init__(self, engine: "Engine") -> None:
        self.engine = engine

    def tick(self) -> None:
        """Do periodic work. Due `hz` times a second."""

    def reset_connection(self, connection: "Connection") -> None:
        """Undo what a connection has set up: for RESET, and when it closes."""

    def release_connection(self, connection: "Connection") -> None:
        """Forget a connection that has closed."""

    def reset_stats(self) -> None:
        """For CONFIG RESETSTAT."""

    def prepare_shutdown(self, shutdown: Shutdown) -> None:
        """Make data safe, or raise `CommandError` to keep the engine running."""

    def close(self) -> None:
        """Let go of threads and descriptors."""
