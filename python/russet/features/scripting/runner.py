"""Running a script, and the policy for its commands.

`redis.call` goes from Rust straight to the dispatch loop. It comes here only for a command that has
one of the flags which matter to this run.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from russet._core import Origin, key_slot
from russet.declare.command import Command
from russet.declare.flags import Flag
from russet.declare.replies import CommandError, Reply, text
from russet.features.acl.permissions import permits
from russet.features.scripting.busy import BUSY_REPLY_THRESHOLD, Overdue, busy_error, kill_command
from russet.features.scripting.machine import log, write_log
from russet.features.scripting.script import Script
from russet.kernel.engine import OUT_OF_MEMORY, Connection, Engine, Part, Request
from russet.kernel.hooks import Gate, Observer, Stage

_NOSCRIPT, _DENYOOM = int(Flag.NOSCRIPT), int(Flag.DENYOOM)
_ANY, _WRITE, _KEYED = int(Flag.ANY), int(Flag.WRITE), int(Flag.KEYED)
_PROPAGATES = int(Flag.WRITE | Flag.MAY_REPLICATE)
_UNKILLABLE = (
    "UNKILLABLE Sorry the script already executed write commands against the dataset. You can "
    "either wait the script termination or kill the server in a hard way using the SHUTDOWN "
    "NOSAVE command."
)


class ScriptRunner(Part):
    log = staticmethod(write_log)

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.script: Script | None = None
        """The one that is running."""
        self.caller = self._connection = Connection(engine)
        self._connection.origin = Origin.SCRIPT
        self.overdue: Overdue | None = None
        self.allows_any_command = False
        self._connection.gates.set(Gate(Stage.PERMISSION, Flag.ANY, self._admit), True)
        self._relay = Observer(Flag.ANY, self._tell_observers_of_caller)
        self._always_gated = _NOSCRIPT
        self._read_only = False
        self._slot: int | None = None

    def run(
        self,
        caller: Connection,
        script: Script,
        key_count: int,
        words: Sequence[bytes],
        read_only: bool,
    ) -> Reply:
        if self.script:
            raise busy_error(self.script)
        engine, connection = self.engine, self._connection
        gated = self._always_gated | engine.gated_flags | caller.gated_flags
        if script.flags is not None:
            self._check_declaration(script.flags, read_only)
            read_only = "no-writes" in script.flags
            if engine.mode == "cluster" and "allow-cross-slot-keys" not in script.flags:
                gated |= _ANY  # `_KEYED` would leave out the keys of any slot that is served here.
                self._slot = None
        if read_only:
            gated |= _PROPAGATES
        if engine.out_of_memory:
            gated |= _DENYOOM
        if connection.db is not caller.db:
            connection.select(caller.db_index)
        if is_observed := caller.observed_flags:
            connection.observers.set(self._relay, True)
        self.script, self._read_only = script, read_only
        self.caller = connection.caller = caller
        try:
            return script.code.run(script.name, key_count, words, self, connection, gated)
        finally:
            self.script = None
            caller.argv.clear()
            if is_observed:
                connection.observers.set(self._relay, False)
            if self.overdue:
                self.overdue.end()
                self.overdue = None

    def kill(self, *, function: bool) -> None:
        if not (self.script and self.overdue):
            raise CommandError("NOTBUSY No scripts in execution right now.")
        if self.caller.replaying:
            raise CommandError(
                "UNKILLABLE The busy script was sent by a master instance in the context of "
                "replication and cannot be killed."
            )
        if self.script.code.has_written:
            raise CommandError(_UNKILLABLE)
        if function != self.script.is_function:
            raise busy_error(self.script)
        self.overdue.kill()

    def stand_in(self, gate: Gate) -> None:
        """Let a gate answer in the place of scripts' commands, once they have been admitted."""
        self._connection.gates.set(gate, True)
        self._always_gated |= int(gate.flags)

    def release_connection(self, connection: Connection) -> None:
        if connection is self.caller and not self.script:
            self.caller, self._connection.caller = self._connection, None

    def close(self) -> None:
        if self.overdue:
            self.overdue.abandon()

    # The Lua host calls these two, and `log`.

    def pulse(self, seconds: float) -> str | None:
        """Gives the error that must end the script, if any."""
        if self.overdue is None:
            threshold = self.engine.settings[BUSY_REPLY_THRESHOLD]
            if not (self.script and 0 < threshold <= seconds * 1000):
                return None
            self.overdue = Overdue(self.script, self.caller)
            log.warning(
                "The script %s is still running after %d ms; %s ends it if it has not written",
                text(self.script.name),
                seconds * 1000,
                kill_command(self.script),
            )
        self.overdue.serve_others(seconds)
        return self.overdue.stop_reason

    def permits(self, command: Command, argv: list[bytes]) -> bool:
        return permits(self.caller, command, argv)

    def _check_declaration(self, flags: Sequence[str], read_only: bool) -> None:
        if "no-cluster" in flags and self.engine.mode == "cluster":
            raise CommandError("ERR Can not run script on cluster, 'no-cluster' flag is set.")
        if read_only and "no-writes" not in flags:
            raise CommandError("ERR Can not execute a script with write flag using *_ro command.")

    def _admit(self, request: Request) -> None:
        script, caller, command = self.script, self.caller, request.command
        assert script, "only a running script uses the connection"
        if request.flags & _NOSCRIPT and not self._is_excused(command):
            raise CommandError("ERR This Redis command is not allowed from script")
        if self._engine_objection(Stage.STALE, request):
            raise CommandError("ERR Can not execute the command on a stale replica")
        if denial := _objection(caller.gates, Stage.PERMISSION, request):
            reason = str(denial).removeprefix("NOPERM ")
            raise CommandError(f"ERR ACL failure in script: {reason}")
        if self._read_only and request.flags & _PROPAGATES:
            raise CommandError("ERR Write commands are not allowed from read-only scripts.")
        if caller.replaying:
            return
        # After its first write, a script has to be allowed to finish.
        if not script.code.has_written:
            for stage in (Stage.READ_ONLY, Stage.DISK, Stage.MIN_REPLICAS):
                if request.flags & _WRITE and (objection := self._engine_objection(stage, request)):
                    raise objection
            needs_memory = request.flags & _DENYOOM and "allow-oom" not in (script.flags or ())
            if needs_memory and self.engine.out_of_memory:
                raise CommandError(OUT_OF_MEMORY)
        if request.flags & _KEYED and self.engine.mode == "cluster":
            self._check_route(script, request)

    def _is_excused(self, command: Command) -> bool:
        return self.allows_any_command and command.group not in ("scripting", "transactions")

    def _engine_objection(self, stage: Stage, request: Request) -> CommandError | None:
        """What the engine's gates would say if the caller had sent the command itself."""
        return _objection(self.engine.gates, stage, replace(request, connection=self.caller))

    def _check_route(self, script: Script, request: Request) -> None:
        if objection := self._engine_objection(Stage.ROUTING, request):
            raise CommandError(f"ERR {_explain_route(str(objection), request)}")
        if script.flags is None or "allow-cross-slot-keys" in script.flags:
            return
        if self._slot is None:
            self._slot = _first_slot(self.engine.table.find(self.caller.argv), self.caller.argv)
        slot = _first_slot(request.command, request.argv)
        if self._slot is None:
            self._slot = slot
        elif slot not in (None, self._slot):
            raise CommandError(
                "ERR Script attempted to access keys that do not hash to the same slot"
            )

    def _tell_observers_of_caller(
        self, connection: Connection, command: Command, argv: list[bytes]
    ) -> None:
        for observer in self.caller.observers:
            if observer.flags & command.bits:
                observer.notice(connection, command, argv)


def _objection(gates: Iterable[Gate], stage: Stage, request: Request) -> CommandError | None:
    try:
        for gate in gates:
            if gate.stage == stage and gate.flags & request.flags:
                gate.check(request)
    except CommandError as error:
        return error
    return None


def _first_slot(command: Command | None, argv: list[bytes]) -> int | None:
    keys = command.find_keys(argv) if command else []
    return key_slot(argv[keys[0][0]]) if keys else None


def _explain_route(refusal: str, request: Request) -> str:
    """A redirection must not reach the client: the script has started, and cannot be moved."""
    name = request.command.name
    match refusal.partition(" ")[0]:
        case "CROSSSLOT":
            return (
                f"Command '{name}' in script attempted to access keys that don't hash to the "
                "same slot"
            )
        case "TRYAGAIN" if "trimmed" in refusal:
            return "Script attempted to access a slot being trimmed"
        case "TRYAGAIN":
            return (
                f"Unable to execute command '{name}' in script because undeclared keys were "
                "accessed during rehashing of the slot"
            )
        case "CLUSTERDOWN" if "not served" in refusal:
            return "Script attempted to access a slot not served"
        case "CLUSTERDOWN" if "read commands" in refusal:
            return (
                "Script attempted to execute a write command while the cluster is down and readonly"
            )
        case "CLUSTERDOWN":
            return "Script attempted to execute a command while the cluster is down"
    return "Script attempted to access a non local key in a cluster node"
