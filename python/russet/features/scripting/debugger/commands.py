"""SCRIPT DEBUG, and the gate that makes a session of the next EVAL."""

from typing import Annotated

from russet.declare.arguments import one_of
from russet.declare.flags import Flag
from russet.declare.replies import NO_REPLY, OK, CommandError, Reply
from russet.features.scripting.debugger.in_place import SessionInPlace
from russet.features.scripting.debugger.mode import DEBUG_MODE
from russet.features.scripting.debugger.on_copy import SessionOnCopy
from russet.features.scripting.script_commands import subcommand
from russet.kernel.engine import Connection, Engine, Part, Request, Slot
from russet.kernel.hooks import Gate, Stage

_MOST_COPIES = 16
_LONGEST_WAIT_FOR_THREAD = 5.0
"""One call into a library cannot be interrupted."""
_IN_PLACE = Slot[SessionInPlace]()

DebugMode = Annotated[str, one_of("yes", "sync", "no", error="ERR Use SCRIPT DEBUG YES/SYNC/NO")]


@subcommand("noscript", syntax="YES | SYNC | NO")
def script_debug(call: Connection, mode: DebugMode) -> Reply:
    """Debug the next EVAL: on a copy of the data or, with SYNC, on the data itself."""
    if call.engine.is_nested:
        raise CommandError("ERR SCRIPT DEBUG must be called outside a pipeline")
    if mode != "no" and (call.descriptor < 0 or call.export_receipts()):
        raise CommandError(
            "ERR the Lua debugger takes a connection over, and an embedded client has none of its "
            "own; point redis-cli --ldb at the store's socket or port"
        )
    DEBUG_MODE.set(call, None if mode == "no" else mode)
    call.gates.set(_GATE, mode != "no")
    return OK


class Copies(Part):
    """The sessions that run on threads of their own."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._sessions: list[SessionOnCopy] = []

    def start(self, request: Request) -> None:
        self.tick()
        if len(self._sessions) == _MOST_COPIES:
            raise CommandError(f"ERR {_MOST_COPIES} scripts are being debugged already")
        self._sessions.append(SessionOnCopy(request))

    def tick(self) -> None:
        self._sessions = [each for each in self._sessions if not each.thread.ended.is_set]

    def close(self) -> None:
        """Their clients have been closed, which ends them."""
        for session in self._sessions:
            session.thread.ended.wait(_LONGEST_WAIT_FOR_THREAD)


def _intercept(request: Request) -> Reply | None:
    call, name = request.connection, request.command.name
    if name in ("evalsha", "evalsha_ro") and len(request.argv[1]) == 40:
        raise CommandError("ERR Please use EVAL instead of EVALSHA for debugging")
    session = _IN_PLACE.of(call)
    if name not in ("eval", "eval_ro") or (session and session.is_running):
        return None
    if call.in_transaction:
        raise CommandError("ERR a script cannot be debugged inside a transaction")
    if DEBUG_MODE.of(call) == "sync":
        _IN_PLACE.set(call, SessionInPlace(request))
    else:
        call.engine.part(Copies).start(request)
    return NO_REPLY


_GATE = Gate(Stage.STAND_IN, Flag.ANY, _intercept)
