"""What a client holds in place of a socket."""

from typing import Protocol


class Link(Protocol):
    """Carries RESP to a store and back. Once it has ended, it raises `OSError`."""

    def send(self, requests: bytes) -> None:
        """Send whole requests, without waiting."""

    def receive(self) -> bytes:
        """Take whatever has arrived, without waiting."""

    def wait(self, seconds: float | None) -> None:
        """Wait until there may be something to receive."""

    async def ready(self) -> None:
        """As `wait`, without holding the loop."""

    def stop_sending(self) -> None:
        """Give up any request that waits. What was answered before can still be received."""

    def close(self) -> None:
        """End it. This is safe in a finalizer, and in a forked child."""
