"""What the two kinds of session share."""

from abc import ABC, abstractmethod

from russet.declare.replies import CommandError, Reply, Value
from russet.features.scripting.busy import BUSY_REPLY_THRESHOLD
from russet.features.scripting.cache import ScriptCache
from russet.features.scripting.debugger.console import Console
from russet.features.scripting.debugger.stepper import Stepper
from russet.kernel.engine import Connection, Request

NAP_SECONDS = 0.005
"""Between two looks for the client's next command."""


class Session(ABC):
    """It is the terminal of its own console."""

    def __init__(self, request: Request, *, is_sync: bool) -> None:
        self.client, self._request = request.connection, request
        self._engine = engine = self.client.engine
        self._console = Console(self)
        patience = engine.settings[BUSY_REPLY_THRESHOLD] or BUSY_REPLY_THRESHOLD.default
        self._stepper = Stepper(request.argv[1], self._console, patience / 1000, is_sync=is_sync)
        self.client.suspended = True

    @property
    def is_closed(self) -> bool:
        return self.client.released

    @abstractmethod
    def send(self, reply: Value) -> None: ...

    @abstractmethod
    def receive(self) -> bytes: ...

    def _run_on(self, connection: Connection) -> Reply:
        try:
            vm = connection.engine.part(ScriptCache).vm
        except CommandError as error:
            return Reply.error(str(error))
        vm.set_debugger(self._stepper)
        try:
            return connection.call(self._request.argv, ask=True)
        finally:
            vm.set_debugger(None)

    def _sign_off(self, reply: Value) -> None:
        """The caller holds the engine."""
        self.client.count_wait(self._request.argv, None)  # Any error was counted as it was made.
        self._console.make_room()
        self._console.show(b"<endsession>")
        self._console.flush()
        self.client.send(reply)
        self.client.close()
        self.client.suspended = False
