"""Refusing writes while the disk cannot take them."""

from russet.declare.flags import Flag
from russet.declare.replies import CommandError
from russet.kernel.engine import Engine, Request
from russet.kernel.hooks import Gate, Stage


class WriteRefusal:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.error: str | None = None
        self._gate = Gate(Stage.DISK, Flag.WRITE | Flag.FAST, self._check)

    def set(self, error: str | None) -> None:
        if error != self.error:
            self.error = error
            self._engine.gates.set(self._gate, error is not None)

    def _check(self, request: Request) -> None:
        # Health checks learn of the trouble from PING.
        if request.flags & Flag.WRITE or request.command.name == "ping":
            raise CommandError(self.error)
