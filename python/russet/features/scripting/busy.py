"""Answering other clients while a script is overdue."""

from russet.declare.flags import Flag
from russet.declare.replies import CommandError, Reply
from russet.declare.setting_types import Integer
from russet.declare.settings import Setting
from russet.features.scripting.script import Script
from russet.kernel.engine import Connection, Request
from russet.kernel.hooks import Gate, Stage
from russet.kernel.unpatched import thread

BUSY_REPLY_THRESHOLD = Setting(
    "busy-reply-threshold",
    Integer(),
    5000,
    "How many milliseconds a script runs before other clients are told BUSY; 0 is for ever.",
    aliases=("lua-time-limit",),
)


def kill_command(script: Script) -> str:
    return "FUNCTION KILL" if script.is_function else "SCRIPT KILL"


def busy_error(script: Script) -> CommandError:
    return CommandError(
        "BUSY Redis is busy running a script. "
        f"You can only call {kill_command(script)} or SHUTDOWN NOSAVE."
    )


class Overdue:
    """From when a script passes the threshold until it ends."""

    def __init__(self, script: Script, caller: Connection) -> None:
        self.seconds = 0.0
        """How long the script has run."""
        self.stop_reason: str | None = None
        self._script = script
        self._caller = caller
        self._engine = engine = caller.engine
        self._gate = Gate(Stage.BUSY, Flag.ANY, self._check)
        self._abandoned = False
        # A master's stream passes no gate, so it has to wait instead.
        links = (other for other in engine.connections.values() if other.replaying)
        self._held = [link for link in links if link is not caller and not link.suspended]
        for link in self._held:
            link.suspended = True
        engine.script_thread = thread.get_ident()
        engine.gates.set(self._gate, True)
        engine.eviction_holds.set("script", True)
        engine.on_shutdown.append(self.abandon)

    def serve_others(self, seconds: float) -> None:
        self.seconds = seconds
        self._engine.serve_while_busy(self._serve)

    def kill(self) -> None:
        self.stop_reason = "ERR Script killed by user with SCRIPT KILL..."

    def abandon(self) -> None:
        """The store is closing. Half a script must reach neither the log nor any client."""
        self._abandoned = True
        self.stop_reason = "ERR Script stopped because the server is shutting down"
        self._engine.keyspace.discard_open_effects()
        self._engine.keyspace.set_effects_enabled(False)
        self._caller.abort()

    def end(self) -> None:
        self._engine.on_shutdown.remove(self.abandon)
        if self._abandoned:
            return
        self._engine.gates.set(self._gate, False)
        self._engine.eviction_holds.set("script", False)
        for link in self._held:
            link.suspended = False
        # They may have sent requests meanwhile, which have been read and not run.
        for connection in (self._caller, *self._held):
            connection.wake()

    def _serve(self) -> None:
        for serve in list(self._engine.on_busy):
            serve()

    def _check(self, request: Request) -> Reply | None:
        would_save = request.command.name == "shutdown" and not any(
            word.lower() in (b"nosave", b"abort") for word in request.argv[1:]
        )
        if would_save or not request.flags & Flag.ALLOW_BUSY:
            return self._turn_away(request)
        return None

    def _turn_away(self, request: Request) -> Reply:
        raise busy_error(self._script)
