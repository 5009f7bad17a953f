"""How far a store that is a replica has come. It goes by commands, so any process can ask."""

import contextlib
import math
from collections.abc import Callable

from russet._core import Decoder, monotonic
from russet.declare.replies import raw, text
from russet.declare.settings import Settings
from russet.features.acl.access import REQUIREPASS
from russet.replication.channel import Channel
from russet.replication.dialogue import RefusedError
from russet.replication.settings import TIMEOUT, Address
from russet.store.link import Link, ask
from russet.store.waiting import pause

_FIRST_PAUSE, _LONGEST_PAUSE = 0.0005, 0.02
_LEAST_PATIENCE = 0.5
_DECODER = Decoder(None, lambda error: PermissionError(f"the store answered: {error}"))


class Progress:
    def __init__(self, open_link: Callable[[], Link], settings: Settings) -> None:
        self._open_link = open_link
        self._settings = settings

    def lag(self) -> int:
        master, _ = self._own_state()
        target = self._offset_of(master, self._settings[TIMEOUT])
        return max(target - self._own_state()[1], 0)

    def wait(self, timeout: float | None) -> None:
        deadline = monotonic() + (math.inf if timeout is None else timeout)
        target, nap = None, _FIRST_PAUSE
        while True:
            try:
                master, offset = self._own_state()
                if target is None:
                    target = self._target(master, max(deadline - monotonic(), _LEAST_PATIENCE))
                if offset >= target:
                    return
                obstacle = f"it is {target - offset} bytes behind {master}"
            except _OutOfTouchError as error:
                # The next link may be to another stream, whose offsets are its own.
                target, obstacle = None, str(error)
            if monotonic() >= deadline:
                raise TimeoutError(f"the store is not in sync after {timeout} s: {obstacle}")
            pause(nap)
            nap = min(nap * 2, _LONGEST_PAUSE)

    def _target(self, master: Address, patience: float) -> int:
        try:
            return self._offset_of(master, patience)
        except PermissionError:  # A user that may only replicate can still wait for its link.
            return 0

    def _offset_of(self, master: Address, patience: float) -> int:
        try:
            with Channel(master, self._settings, patience) as channel:
                channel.sign_in()
                role = channel.ask("ROLE")
        except RefusedError as error:
            raise PermissionError(str(error)) from None
        except (OSError, ValueError) as error:
            raise _OutOfTouchError(f"cannot ask {master} for its offset: {error}") from None
        match role:
            case ["master", int(offset), _] | ["slave", _, _, _, int(offset)]:
                return offset
        raise _OutOfTouchError(f"cannot ask {master} for its offset: it is no master or replica")

    def _own_state(self) -> tuple[Address, int]:
        fields = self._own_fields()
        if fields["role"] != "slave":
            raise ValueError('the store follows no master; open it with replicaof="host port"')
        master = Address(fields["master_host"], int(fields["master_port"]))
        if fields["master_link_status"] != "up":
            is_syncing = fields["master_sync_in_progress"] == "1"
            cause = "a full sync is under way" if is_syncing else fields.get("master_link_error")
            raise _OutOfTouchError(f"the link to {master} is down: {cause or 'it is connecting'}")
        return master, int(fields["slave_repl_offset"])

    def _own_fields(self) -> dict[str, str]:
        password = self._settings[REQUIREPASS]
        with contextlib.closing(self._open_link()) as link:
            if password:
                ask(link, [b"AUTH", raw(password)], math.inf, _DECODER)
            report = ask(link, [b"INFO", b"replication"], math.inf, _DECODER)
        return dict(line.split(":", 1) for line in text(report).splitlines() if ":" in line)


class _OutOfTouchError(ConnectionError):
    pass
