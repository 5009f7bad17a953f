"""The owner's half of moving the data to a keeper. `heir` is the other.

    owner                                       keeper
    terms, the files of a trail, its end    ->  loads them
                                            <-  "more", until a round is short
    the trail's end                         ->
                                            <-  "caught up"
    (holds the engine from here)
    the trail's end, sockets, passports     ->  reads up to there
                                            <-  "ready"
    closes its files, frees owner.lock      ->  "go": takes owner.lock
                                            <-  "serving"

Until "go" the owner can go on as if nothing had happened, and the keeper then ends. From "go" on,
the keeper's death is that of any owner: the log has every write, and guests resume.
"""

import contextlib
import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict

from russet._core import __version__, monotonic
from russet.features.acl.access import CREDENTIALS
from russet.features.blocking.pause import Pauses
from russet.features.blocking.waits import KeyWait, all_waits
from russet.kernel.engine import Connection
from russet.kernel.unpatched import socket
from russet.persistence.data import Inherited, Persistence
from russet.server.server import Server
from russet.store.handover import Tenure, current_settings
from russet.store.inheritance import NO_FORK
from russet.store.keeper.channel import Channel
from russet.store.keeper.launch import launch
from russet.store.keeper.passports import Passport, issue
from russet.store.keeper.trail import Trail
from russet.store.local_link import LocalLink
from russet.store.owner import Owner
from russet.store.resuming_link import ResumingLink, new_session
from russet.store.setup import Setup
from russet.store.shared_directory import SharedDirectory
from russet.store.socket_link import SocketLink
from russet.store.takeover import RETRY_SECONDS
from russet.store.waiting import pause

log = logging.getLogger("russet")

_LONGEST_HOLD = 2.0
"""A keeper that is not ready by then is given up, since every caller waits meanwhile."""
_LONGEST_WAIT_FOR_CALM = 5.0
_SECONDS_TO_LAUNCH = 1.0


def move_to_keeper(
    owner: Owner,
    shared: SharedDirectory,
    new_link: Callable[[], ResumingLink],
    on_moved: Callable[[], object],
) -> bool:
    """Say whether it has moved. `on_moved` is called with the engine held."""
    try:
        with contextlib.closing(_Move(owner, shared, new_link)) as move:
            move.run(on_moved)
    except OSError as error:
        if owner.has_moved or shared.has_guests():  # Otherwise the keeper was right to end.
            log.warning("Moving %s to a keeper failed: %s", shared.path, error)
    if owner.has_moved:
        owner.close(save=False)
    return owner.has_moved


class _Move:
    _channel: Channel

    def __init__(
        self, owner: Owner, shared: SharedDirectory, new_link: Callable[[], ResumingLink]
    ) -> None:
        self._owner, self._engine = owner, owner.engine
        self._shared, self._new_link = shared, new_link
        self._persistence = owner.engine.part(Persistence)
        self._undo = contextlib.ExitStack()
        self._trail: Trail | None = None

    def run(self, on_moved: Callable[[], object]) -> None:
        engine, patience = self._engine, self._shared.patience()
        self._launch()
        self._channel.receive(patience)  # It has started, so the trail need not be kept for that.
        self._hold_when(lambda: not self._persistence.log.job, patience, self._begin)
        assert self._trail
        self._trail.prepare()
        self._channel.send(self._greeting, [file.fileno() for file in self._trail.files])
        while self._channel.receive(patience) == "more":
            with engine.lock:
                end = self._trail.end()
            self._channel.send(end)
        if writer := self._persistence.log.writer:
            writer.sync(writer.written)  # So that little is left for when callers wait.
        self._hold_when(self._is_calm, _LONGEST_WAIT_FOR_CALM, lambda: self._hand_over(on_moved))
        self._channel.receive(patience)

    def close(self) -> None:
        self._undo.close()
        if self._trail:
            with self._engine.lock:
                self._trail.close()

    def _launch(self) -> None:
        deadline = monotonic() + _SECONDS_TO_LAUNCH
        while not (channel := launch(self._shared)):
            if monotonic() > deadline:
                raise TimeoutError("an earlier keeper has not ended")
            pause(RETRY_SECONDS)
        self._channel = self._undo.enter_context(contextlib.closing(channel))
        channel.send({"version": __version__})

    def _hold_when(
        self, is_due: Callable[[], bool], seconds: float, work: Callable[[], object]
    ) -> None:
        engine, deadline = self._engine, monotonic() + seconds
        while monotonic() < deadline:
            with engine.lock:
                if not self._persistence.is_open:
                    raise ConnectionAbortedError("the store has been shut down")
                if not engine.busy and is_due():
                    with engine.working():
                        work()
                    return
            pause(RETRY_SECONDS)
        raise TimeoutError("a rewrite, a script, a pause or a WAIT did not end")

    def _begin(self) -> None:
        self._trail = Trail(self._engine, self._shared)
        self._greeting = self._engine.part(Tenure).terms().current, self._trail.end()

    def _is_calm(self) -> bool:
        """Of all that a client can wait for, only keys mean the same in another process."""
        engine, pauses = self._engine, self._engine.existing(Pauses)
        waits = all_waits(engine)
        is_held = (pauses and pauses.active) or self._owner.is_offline
        return not is_held and all(isinstance(wait, KeyWait) for wait in waits)

    def _hand_over(self, on_moved: Callable[[], object]) -> None:
        engine, server = self._engine, self._engine.part(Server)
        assert self._trail
        if current_settings(engine) != self._greeting[0]:
            raise InterruptedError("its settings were changed meanwhile")
        if not self._shared.take_guest_lock():
            raise ConnectionResetError("the keeper is ending")
        engine.deliver([], [(None, None)])  # Who has read which key is not passed on.
        with contextlib.ExitStack() as sockets:
            clients = list(self._clients(sockets))
            listeners = [
                (origin and origin.name, each)
                for origin, group in server.listeners.items()
                for each in group
            ]
            log_now, saver = self._persistence.log, self._persistence.saver
            has_stranger = saver.find_stranger() is not None
            inherited = Inherited(log_now.snapshots, saver.unsaved_changes, has_stranger)
            self._channel.send(
                {
                    "end": self._trail.end(),
                    "follows_log": self._trail.is_the_log,
                    "terms": asdict(engine.part(Tenure).terms()),
                    "inherited": tuple(inherited),
                    "identity": (engine.run_id, engine.last_connection_id),
                    "listeners": [
                        (name, each.uses_tls, str(each.path or ""), bool(each.file))
                        for name, each in listeners
                    ],
                    "passports": [vars(client.passport) for client in clients],
                },
                [each.socket.fileno() for _, each in listeners]
                + [client.descriptor for client in clients],
            )
            self._channel.receive(_LONGEST_HOLD)
            self._owner.has_moved = True
            try:
                self._step_down(clients)
            finally:
                sockets.close()  # A fork may follow as soon as this is no longer the owner.
                self._shared.give_up_ownership()
                on_moved()
        self._channel.send("go")

    def _clients(self, sockets: contextlib.ExitStack) -> Iterator["_Client"]:
        local = {link.connection: link for link in self._owner.links}
        for connection in list(self._engine.connections.values()):
            if not (passport := issue(connection)):
                continue
            if connection.descriptor >= 0:
                yield _Client(connection, passport, connection.descriptor)
            elif link := local.get(connection):
                yield _LocalClient(link, passport, sockets, self._new_link)

    def _step_down(self, clients: list["_Client"]) -> None:
        engine = self._engine
        # A reply that is held for a sync is passed on, so that sync must come first.
        with contextlib.suppress(OSError):
            self._persistence.log.complete()
        for client in clients:
            client.leave()
        engine.part(Server).step_down()
        engine.close()


class _Client:
    def __init__(self, connection: Connection, passport: Passport, descriptor: int) -> None:
        self.connection, self.passport, self.descriptor = connection, passport, descriptor

    def leave(self) -> None:
        self.connection.end_receipts()  # Its receipts hold on.
        self.connection.abort()


class _LocalClient(_Client):
    """One of this process, which becomes a guest on a socket that is made for it."""

    def __init__(
        self,
        link: LocalLink,
        passport: Passport,
        sockets: contextlib.ExitStack,
        new_link: Callable[[], ResumingLink],
    ) -> None:
        with NO_FORK:
            ours, theirs = socket.socketpair()
            self._socket_link = SocketLink(ours)
        super().__init__(link.connection, passport, sockets.enter_context(theirs).fileno())
        self._link, self._new_link = link, new_link
        self._session, self._replies = new_session(), passport.replies
        passport.replies, passport.journal = b"", (self._session, 0, {}, False, False)

    def leave(self) -> None:
        connection, passport, successor = self.connection, self.passport, self._new_link()
        credentials = CREDENTIALS.of(connection)
        sign_in = (
            [[b"AUTH", *credentials]] if credentials and credentials[0] == passport.user else []
        )
        setup = Setup.after([*sign_in, *passport.setup, *passport.queued])
        owner = connection.engine.run_id.encode()
        successor.go_on_from(self._socket_link, owner, self._session, setup, self._replies)
        successor.take_on(passport.requests, len(passport.requests))
        self._link.move_to(successor)
