"""The guest's half of a takeover: a link that outlives the owner at its other end.

It keeps every request until it is answered. When the owner has gone, it asks the next one which
of them ran (see `receipts`), sets the connection up again, and sends the others once more.
"""

import asyncio
import contextlib
import math
import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from russet._core import ReplyBuffer, ShieldedLock, encode_request, monotonic, split_requests
from russet.kernel.unpatched import thread
from russet.store.link import DECODER, Link, ask
from russet.store.setup import SUBSCRIBES, Argv, Setup
from russet.store.socket_link import SocketLink
from russet.store.timeouts import what_remains
from russet.store.waiting import pause

Reach: TypeAlias = Callable[[float], Link]
"""Connects to the current owner, or raises `TimeoutError` at a deadline."""

_FORGET_CACHE = b">2\r\n$10\r\ninvalidate\r\n_\r\n"
_MOST_GREETINGS = 8
"""An owner that hangs up this often in a row has not died: it is turning clients away."""
_MESSAGES = (b"message", b"pmessage", b"smessage", b"invalidate")
_LEAST_PATIENCE = 0.05
"""A caller that only polls must still get as far as a greeting."""
_WATCHER_PATIENCE = 1.0


@dataclass(slots=True)
class _Request:
    argv: Argv
    encoded: bytes
    is_setup: bool = False
    """The client did not send it, and must not see its reply."""
    was_sent: bool = False
    on_reply: Callable[[object], None] | None = None
    confirmed: int = 0
    """How many of the channels that it names have been answered for."""

    def replace_word(self, position: int, word: bytes) -> None:
        self.argv = [*self.argv[:position], word, *self.argv[position + 1 :]]
        self.encoded = encode_request(self.argv)

    def drop_confirmed(self) -> None:
        if self.confirmed:
            self.argv, self.confirmed = [self.argv[0], *self.argv[1 + self.confirmed :]], 0
            self.encoded = encode_request(self.argv)


class ResumingLink:
    def __init__(self, open_link: Reach) -> None:
        self._open_link = open_link
        self._link: Link | None = None
        self._ended = False
        self._may_send = True
        self._pid = os.getpid()
        self._state = ShieldedLock()
        """Never held for long, unlike `_resuming`."""
        self._resuming = thread.allocate_lock()
        self._setup = Setup()
        self._incoming = ReplyBuffer()
        self._unanswered: deque[_Request] = deque()
        self._replies: list[bytes] = []
        self._owner = self._session = b""
        self._was_local = False
        self._answered = 0
        """How many requests of the session have been, which is the number of the next."""
        self._spent: set[bytes] = set()
        """Earlier sessions, whose receipts an owner may still keep."""
        self._waiting_since = 0.0
        """When the oldest unanswered request's turn came."""

    @property
    def link(self) -> Link | None:
        """The one in use now."""
        return self._link

    @property
    def owes_replies(self) -> bool:
        link = self._link
        return bool(self._unanswered) or (isinstance(link, SocketLink) and link.wire.is_in_call)

    @property
    def is_plain(self) -> bool:
        """Whether nothing is on its way, and a call would get its own reply and no more."""
        return self._setup.is_plain and not (self.owes_replies or self._replies or self._ended)

    def go_on_from(
        self, link: SocketLink, owner: bytes, session: bytes, setup: Setup, replies: bytes
    ) -> None:
        """For a new one: stand for a connection that an owner has set up and greeted already."""
        self._link, self._owner, self._session, self._setup = link, owner, session, setup
        self._replies = [replies] if replies else []

    def take_on(self, requests: bytes, sent: int, received: bytes = b"") -> None:
        """Answer for requests of which the first `sent` bytes have left by another way."""
        with self._state:
            self._waiting_since = monotonic()
            found = split_requests(requests)
            self._unanswered += (_Request(*request, was_sent=True) for request in found)
            if isinstance(link := self._link, SocketLink):
                link.wire.end_call()
                link.send(requests[sent:])
            self._absorb(received)

    def send(self, requests: bytes) -> None:
        self._check_open()
        with self._state:
            if was_idle := not self._unanswered:
                self._waiting_since = monotonic()
            added = [_Request(argv, encoded) for argv, encoded in split_requests(requests) if argv]
            is_xread = len(added) == 1 and added[0].argv[0].lower() == b"xread"
            if is_xread and was_idle and not self._setup.is_in_transaction:
                added = [*_anchors(added[0]), *added]
            self._unanswered += added
            self._transmit(added)

    def receive(self) -> bytes:
        self._check_open()
        with self._state:
            self._take_in()
            replies, self._replies = self._replies, []
        return b"".join(replies)

    def wait(self, seconds: float | None) -> None:
        if (link := self._link) is None:
            self._resume(math.inf if seconds is None else seconds)
        elif not self._replies:
            link.wait(seconds)

    async def ready(self) -> None:
        if (link := self._link) is None:
            # Its caller comes back, and may be cancelled, which a thread cannot be.
            await asyncio.to_thread(self._resume, _WATCHER_PATIENCE)
        elif not self._replies:
            await link.ready()

    def follow_takeover(self) -> None:
        """If the owner has gone, tell the next one now, and not only at the client's next call.

        A subscriber then misses less, and an idle link's receipts need not be kept.
        """
        with contextlib.suppress(OSError):
            self._check_open()  # In a forked child, the locks may be held for good.
            with self._state:
                is_subscribed = self._setup.is_subscribed
                if not is_subscribed and (self._unanswered or not self._session):
                    return
                while isinstance(self._link, SocketLink) and self._link.has_hung_up():
                    if self._link.wire.is_in_call:  # Asked second: no call starts after a hang-up.
                        return
                    self._take_in()
            if self._link is None and self._resuming.acquire(blocking=False):
                try:
                    deadline = monotonic() + _WATCHER_PATIENCE
                    (self._find_link if is_subscribed else self._end_session)(deadline)
                finally:
                    self._resuming.release()

    def stop_sending(self) -> None:
        """No request is sent again. If the owner dies, the next still tells of those that ran."""
        self._may_send = False
        if link := self._link:
            link.stop_sending()

    def close(self) -> None:
        self._ended = True
        if link := self._link:
            link.close()

    def _check_open(self) -> None:
        if self._ended or self._pid != os.getpid():
            raise ConnectionResetError("the store closed the connection")

    def _transmit(self, requests: list[_Request]) -> None:
        if self._link is None:
            return
        for request in requests:
            request.was_sent = True
        try:
            self._link.send(b"".join([request.encoded for request in requests]))
        except ConnectionError:
            self._lose_link()

    def _take_in(self) -> None:
        try:
            self._absorb(self._link.receive() if self._link else b"")
        except ConnectionError:
            self._lose_link()

    def _lose_link(self) -> None:
        link, self._link, self._incoming = self._link, None, ReplyBuffer()
        if link:
            self._answered += link.wire.answered if isinstance(link, SocketLink) else 0
            link.close()

    def _absorb(self, replies: bytes) -> None:
        self._incoming.feed(replies)
        while reply := self._incoming.take():
            request = self._unanswered[0] if self._unanswered else None
            if request is None or self._is_message(reply):
                self._replies.append(reply)
                continue
            if not request.is_setup:
                self._replies.append(reply)
            elif request.on_reply:
                request.on_reply(DECODER.decode(reply, True))
            if self._completes(request, reply):
                self._unanswered.popleft()
                self._answered += 1
                if not request.is_setup:
                    self._waiting_since = monotonic()

    def _is_message(self, reply: bytes) -> bool:
        may_be = reply.startswith(b">") or (
            reply.startswith(b"*") and not self._setup.is_resp3 and self._setup.is_subscribed
        )
        return may_be and DECODER.decode(reply, True)[0] in _MESSAGES

    def _completes(self, request: _Request, reply: bytes) -> bool:
        name = request.argv[0].lower()
        if name not in SUBSCRIBES or not reply.startswith((b">", b"*")):
            if not request.is_setup:
                self._setup.note(request.argv, reply)
            return True
        self._setup.note_confirmation(name, DECODER.decode(reply, True)[1])
        if len(request.argv) == 1:
            return not self._setup.subscriptions[SUBSCRIBES[name]]
        request.confirmed += 1
        return request.confirmed == len(request.argv) - 1

    def _resume(self, seconds: float) -> None:
        if not self._resuming.acquire(blocking=False):
            pause(min(seconds, 0.002))  # Another thread is at it.
            return
        try:
            with contextlib.suppress(TimeoutError):
                self._find_link(monotonic() + max(seconds, _LEAST_PATIENCE))
        finally:
            self._resuming.release()

    def _find_link(self, deadline: float) -> None:
        attempts = iter(range(_MOST_GREETINGS))
        while self._link is None:
            self._ended |= next(attempts, None) is None
            self._check_open()
            link = self._open_link(deadline)
            try:
                greeting = self._greet(link, deadline)
                if greeting:
                    with self._state:
                        self._go_on(link, *greeting)
            finally:
                if self._link is not link or self._ended:
                    link.close()

    def _end_session(self, deadline: float) -> None:
        if self._link is None and not any(request.was_sent for request in self._unanswered):
            with contextlib.closing(self._open_link(deadline)) as link:
                ask(link, [b"CLIENT", b"END-SESSION", self._session], deadline)
            self._session = b""

    def _greet(self, link: Link, deadline: float) -> tuple[bytes, bytes, dict[int, bytes]] | None:
        """Give the new session, its owner and the recovered replies, unless this owner died too."""
        session = new_session()
        with contextlib.suppress(ConnectionResetError, BrokenPipeError):
            owner, replies = ask(link, [b"CLIENT", b"RESUME", session, self._session], deadline)
            return session, owner, dict(replies)
        return None

    def _go_on(self, link: Link, session: bytes, owner: bytes, replies: dict[int, bytes]) -> None:
        is_in_flight = any(request.was_sent for request in self._unanswered)
        if (owner == self._owner or self._was_local) and (
            is_in_flight or self._setup.is_subscribed
        ):
            # Nobody died: the owner meant to close this connection, and has dropped its receipt.
            self._ended = True
            self._check_open()
        for number in range(self._answered, max(replies, default=-1) + 1):
            self._absorb(replies.get(number) or self._implied_reply())
        setup = self._setup
        if setup.is_tracking and setup.is_resp3:
            self._replies.append(_FORGET_CACHE)
        spoil: list[Argv] = [[b"CLIENT", b"SPOIL-WATCH"]] if setup.is_watching else []
        requests = [_Request(argv, encode_request(argv), True) for argv in spoil + setup.requests()]
        self._spent |= {self._session} if replies else set()
        for spent in list(self._spent):
            ending = [b"CLIENT", b"END-SESSION", spent]
            on_reply = partial(self._note_end, spent)
            requests.insert(0, _Request(ending, encode_request(ending), True, on_reply=on_reply))
        again = [each for each in self._unanswered if self._may_send and not each.is_setup]
        for request in again:
            request.drop_confirmed()
        if again and (rest := what_remains(again[0].argv, monotonic() - self._waiting_since)):
            again[0].replace_word(*rest)
            self._waiting_since = monotonic()
        requests += again
        self._unanswered = deque(requests)
        self._link, self._owner, self._session, self._answered = link, owner, session, 0
        self._was_local = not isinstance(link, SocketLink)
        self._transmit(requests)
        if not self._may_send:
            self._open_link = _refuse
            link.stop_sending()

    def _implied_reply(self) -> bytes:
        """Only MULTI and what it queues run ahead of a write with their replies still to send."""
        if self._setup.is_in_transaction:
            return b"+QUEUED\r\n"
        self._ended |= self._unanswered[0].argv[0].lower() != b"multi"
        self._check_open()
        return b"+OK\r\n"

    def _note_end(self, session: bytes, reply: object) -> None:
        self._spent.discard(session)


def new_session() -> bytes:
    return b"%d.%s" % (os.getpid(), os.urandom(12).hex().encode())


def _anchors(read: _Request) -> Iterator[_Request]:
    """Requests that find out what each `$` of an XREAD means now, in case it must be sent again."""
    argv = read.argv
    options = next((n for n, word in enumerate(argv, 1) if word.lower() == b"streams"), len(argv))
    streams = (len(argv) - options) // 2
    for position in range(options + streams, len(argv)):
        if argv[position] == b"$":
            last = [b"XREVRANGE", argv[position - streams], b"+", b"-", b"COUNT", b"1"]
            anchor = partial(_anchor, read, position)
            yield _Request(last, encode_request(last), is_setup=True, on_reply=anchor)


def _anchor(read: _Request, position: int, entries: object) -> None:
    if isinstance(entries, list):
        read.replace_word(position, entries[0][0] if entries else b"0")


def _refuse(deadline: float) -> Link:
    raise ConnectionResetError("the store closed the connection")
