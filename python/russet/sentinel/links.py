"""Connections as the state machine sees them: what was asked on each, and how long ago."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple

from russet.sentinel.addresses import Address
from russet.sentinel.messages import (
    HELLO_CHANNEL,
    Answer,
    Close,
    Complaint,
    Open,
    Refusal,
    Request,
    Send,
)
from russet.sentinel.options import GroupOptions

if TYPE_CHECKING:
    from russet.sentinel.machine import Sentinel

LONG_AGO = -(2**62)

_BUSY_BUT_WELL = ("LOADING", "MASTERDOWN")


class Batch(NamedTuple):
    size: int
    then: Callable[..., object] | None
    topic: Hashable


class InstanceLink:
    """It outlives its connections. With no `options`, it leads to another Sentinel."""

    purpose: str

    def __init__(
        self, sentinel: "Sentinel", address: Address, options: GroupOptions | None
    ) -> None:
        self.sentinel, self.address, self._options = sentinel, address, options
        self.users = 1
        self.opened_at = LONG_AGO
        self.local_ip = ""
        self.is_connected = False
        self.pending = deque[Batch]()
        self._is_open = False
        self._answers: list[Answer] = []
        self._last_complaint = ""

    def is_free_for(self, topic: Hashable) -> bool:
        """A periodic request waits for its last answer, so as not to bury a slow server."""
        return self.is_connected and all(batch.topic != topic for batch in self.pending)

    def request(
        self, *requests: Request, then: Callable[..., object] | None = None, topic: Hashable = None
    ) -> None:
        """`then` is given an answer for each request, unless the connection ends first."""
        if self.is_connected:
            renamed = self._options.renamed if self._options else {}
            spelled = [(renamed.get(name, name), *rest) for name, *rest in requests]
            self.pending.append(Batch(len(requests), then, topic))
            self.sentinel.outputs.append(Send(self, spelled))

    def close(self) -> None:
        if self._is_open:
            self.sentinel.outputs.append(Close(self))
            self.lost()

    def complain(self, message: str) -> None:
        if message != self._last_complaint:
            self._last_complaint = message
            self.sentinel.outputs.append(Complaint(f"{self.address} {message}"))

    def connected(self, local_ip: str) -> None:
        self.is_connected, self.local_ip = True, local_ip
        sentinel, options = self.sentinel, self._options
        user, password = (options.auth_user, options.auth_pass) if options else sentinel.credentials
        if password:
            login = ("AUTH", user, password) if user else ("AUTH", password)
            self.request(login, then=self._note_login)
        self.request(("CLIENT", "SETNAME", f"sentinel-{sentinel.id[:8]}-{self.purpose}"))

    def received(self, answer: Answer) -> None:
        if not self.pending:
            self._unasked(answer)
            return
        self._answers.append(answer)
        if len(self._answers) == self.pending[0].size:
            then = self.pending.popleft().then
            answers, self._answers = self._answers, []
            if then:
                then(*answers)

    def lost(self) -> None:
        self._is_open = self.is_connected = False
        self.pending.clear()
        self._answers = []

    def _keep_open(self, retry: int, is_stuck: bool) -> None:
        """A connection can be dead with no word from the kernel, so a stuck one is made anew."""
        sentinel, age = self.sentinel, self.sentinel.now - self.opened_at
        if is_stuck and age > sentinel.timing.min_link_reconnect_period:
            self.close()
        if not self._is_open and age >= retry:
            self.opened_at = sentinel.now
            sentinel.directory.refresh(self.address.host)
            if ip := sentinel.directory.ip(self.address.host):
                self._is_open = True
                sentinel.outputs.append(Open(self, ip, self.address.port))

    def _note_login(self, answer: Answer) -> None:
        if isinstance(answer, Refusal):
            # An unknown command's error would repeat the password.
            self.complain(f"refuses AUTH: {answer.text.partition(', with args')[0]}")

    def _unasked(self, answer: Answer) -> None:
        self.close()


class CommandLink(InstanceLink):
    """Carries requests, and tells by PING whether the other side is well."""

    purpose = "cmd"

    def __init__(
        self, sentinel: "Sentinel", address: Address, options: GroupOptions | None
    ) -> None:
        super().__init__(sentinel, address, options)
        self.silent_since: int | None = sentinel.now
        """When the first PING with no good answer was sent, or the connection was lost."""
        self.answered_at = self.well_at = sentinel.now
        self.last_answer: Answer = None
        self._pinged_at = LONG_AGO

    @property
    def silence(self) -> int:
        return 0 if self.silent_since is None else self.sentinel.now - self.silent_since

    def tick(self, period: int, patience: int) -> None:
        self._keep_open(period, self.sentinel.now - self.answered_at > patience)
        is_due = self.sentinel.now - self._pinged_at >= period
        if is_due and self.is_free_for("ping"):
            self._ping()

    def connected(self, local_ip: str) -> None:
        super().connected(local_ip)
        self._ping()

    def lost(self) -> None:
        super().lost()
        self._start_silence()

    def _start_silence(self) -> None:
        if self.silent_since is None:
            self.silent_since = self.sentinel.now

    def _ping(self) -> None:
        self._pinged_at = self.sentinel.now
        self._start_silence()
        self.request(("PING",), then=self._note_pong, topic="ping")

    def _note_pong(self, answer: Answer) -> None:
        self.answered_at, self.last_answer = self.sentinel.now, answer
        error = answer.text if isinstance(answer, Refusal) else ""
        if answer == "PONG" or error.startswith(_BUSY_BUT_WELL):
            self.well_at, self.silent_since = self.sentinel.now, None
        elif error.startswith("NOAUTH"):
            self.close()  # The password may be accepted next time.
        elif error:
            self.complain(f"answers PING with {error}")


class HelloLink(InstanceLink):
    """Listens on a server for what Sentinels publish there."""

    purpose = "pubsub"
    is_subscribed = False
    _heard_at = LONG_AGO

    def tick(self, period: int) -> None:
        silence = self.sentinel.now - self._heard_at
        self._keep_open(period, silence > 3 * self.sentinel.timing.publish_period)

    def connected(self, local_ip: str) -> None:
        super().connected(local_ip)
        self.request(("SUBSCRIBE", HELLO_CHANNEL), then=self._note_subscription)

    def lost(self) -> None:
        super().lost()
        self.is_subscribed = False

    def _note_subscription(self, answer: Answer) -> None:
        self.is_subscribed = True
        if isinstance(answer, Refusal):
            if not answer.text.startswith("NOAUTH") or not self._last_complaint:
                self.complain(f"refuses SUBSCRIBE: {answer.text}")
            self.close()

    def _unasked(self, answer: Answer) -> None:
        self._heard_at = self.sentinel.now
        match answer:
            case ["message", _, str(message)]:
                self.sentinel.hear(message)
