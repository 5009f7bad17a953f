"""One attempt to import slots, as the destination makes it.

    Main channel                            RDB channel
    > AUTH, CONF NODE-ID, SYNC id ranges
    < +RDBCHANNELSYNCSLOTS                  > AUTH, RDBCHANNEL id
    < the source's writes, which wait       < +SLOTSSNAPSHOT, commands, SNAPSHOT-EOF
    > ACK state offset, as they are run
    < STREAM-EOF, once the source pauses

The words are those of CLUSTER SYNCSLOTS. The destination then claims the slots on the bus, under a
new epoch. The source removes its copy on hearing that, so first the keys must be on the disk and
with the replicas here: they *settle*, once after the snapshot and briefly once more at the end.
"""

from collections import deque
from typing import Literal, TypeAlias

from russet._core import encode_request
from russet.cluster.protocol.actions import Close, Connect, Settle, Throttle, Write
from russet.cluster.protocol.context import Context
from russet.cluster.protocol.migration_task import Channel, Task
from russet.cluster.protocol.node import Node
from russet.cluster.protocol.slots import ranges

Ending: TypeAlias = Literal["snapshot-eof", "stream-eof"]

NODE_USER = b"internal connection"
STREAM_END = encode_request([b"CLUSTER", b"SYNCSLOTS", b"STREAM-EOF"])

_PIECE = 32 << 10
"""Clients wait for no more than this to be run."""
_SNAPSHOT_WINDOW = 2 << 20
_LONGEST_LINE = 4096
_PATIENCE_AFTER_SNAPSHOT, _PATIENCE_AT_END = 10_000, 1000
"""For replicas. A slow one must not hold the source's writes up for long."""
_SAFE_SHARE_OF_PAUSE = 0.9
_AWAITED = {
    "auth-reply": ("AUTH", b"+OK"),
    "handshake-reply": ("CLUSTER SYNCSLOTS CONF", b"+OK"),
    "syncslots-reply": ("CLUSTER SYNCSLOTS SYNC", b"+RDBCHANNELSYNCSLOTS"),
    "rdbchannel-reply": ("CLUSTER SYNCSLOTS RDBCHANNEL", b"+SLOTSSNAPSHOT"),
}
_STREAMING = ("streaming-buffer", "wait-stream-eof")


class Import:
    """It ends by setting `failure` or `may_take_over`, on which its owner acts."""

    def __init__(self, context: Context, task: Task, source: Node) -> None:
        self.task = task
        self.failure: str | None = None
        self.may_take_over = False
        self._context = context
        self._source = source
        self.main = Channel("Main", context.now)
        self._snapshot = Channel("RDB", context.now, is_open=False)
        self._offset = self._backlog = 0
        """Bytes of the source's writes: those run, and those that came during the snapshot."""
        self._acknowledged = deque[tuple[int, int]]()
        """Each offset that may have made the source pause, and when it was first sent."""
        task.state, task.snapshot_state = "connecting", "none"
        context.actions.append(Connect(self.main, source.place))

    def connected(self, channel: Channel) -> None:
        if channel.is_open:
            secret = self._context.secret.encode()
            self._context.actions.append(
                Write(channel, encode_request([b"AUTH", NODE_USER, secret]))
            )
            self._enter(channel, "auth-reply")

    def receive(self, channel: Channel, data: bytes) -> None:
        if not channel.is_open:
            return
        channel.heard_at = self._context.now
        channel.unread.append(data)
        channel.unread_size += len(data)
        while self._state_of(channel) in _AWAITED and not self.failure:
            if (line := self._take_line(channel)) is None:
                break
            if line:  # Empty ones only show that the source is alive.
                self._hear(channel, line)
        self._regulate(channel)

    def lose(self, channel: Channel, cause: str) -> None:
        if not channel.is_open:
            return
        channel.is_open = False
        # The source hangs up after the snapshot, which may not have been run yet.
        if not (channel is self._snapshot and channel.unread and self._runnable() is channel):
            self._fail(channel, cause)

    def tick(self) -> None:
        state, now = self.task.state, self._context.now
        if state == "send-syncslots":
            self._ask_for_slots()
        elif state in (*_STREAMING, "ready-to-stream"):
            self._acknowledge()
        awaited = self._snapshot if state in ("init-rdbchannel", "accumulate-buffer") else self.main
        if state == "takeover":
            self._check_pause()
        elif now - awaited.heard_at > self._context.config.silence_limit and not awaited.unread:
            self._fail(awaited, "Connection timeout")

    def take_piece(self) -> tuple[Channel, bytes] | None:
        """The next bytes to run, if any. `note_run` must follow."""
        if self.failure or not (channel := self._runnable()) or not channel.unread:
            return None
        piece = channel.unread.popleft()
        if len(piece) > _PIECE:
            channel.unread.appendleft(piece[_PIECE:])
            piece = piece[:_PIECE]
        channel.unread_size -= len(piece)
        channel.heard_at = self._context.now
        self._offset += len(piece) if channel is self.main else 0
        self._regulate(channel)
        return channel, piece

    def note_run(self, channel: Channel, ending: Ending | None, error: str | None) -> None:
        task, is_main = self.task, channel is self.main
        if error or (ending and (ending == "stream-eof") != is_main):
            self._fail(channel, error or f"Unexpected {ending}")
        elif ending == "snapshot-eof":
            task.state, task.snapshot_state = "ready-to-stream", "completed"
            self._close(channel)
            self.main.heard_at = self._context.now
            self._context.actions.append(Settle(self.main, _PATIENCE_AFTER_SNAPSHOT))
        elif ending:
            task.state, self._offset = "takeover", self._offset - len(STREAM_END)
            self._context.actions.append(Settle(self.main, _PATIENCE_AT_END))
        elif is_main:
            self._note_progress()
        elif not (channel.is_open or channel.unread):
            self._fail(channel, "Connection is closed")

    def settled(self) -> None:
        if self.task.state == "takeover":
            self._check_pause()
            self.may_take_over = not self.failure
        else:
            self.task.state, self._backlog = "streaming-buffer", self.main.unread_size
            self.main.heard_at = self._context.now
            self._note_progress()

    def end(self, *, has_failed: bool) -> None:
        if has_failed and self._acknowledged and self.main.is_open:
            self._send(self.main, "FAIL", "given up")  # So that a source that has paused goes on.
        self._close(self.main)
        self._close(self._snapshot)

    # The handshakes.

    def _take_line(self, channel: Channel) -> bytes | None:
        line, is_whole, rest = b"".join(channel.unread).partition(b"\n")
        if not is_whole:
            if len(line) > _LONGEST_LINE:
                self._fail(channel, "The source does not speak the Redis protocol")
            return None
        channel.unread, channel.unread_size = deque([rest] if rest else []), len(rest)
        return line.rstrip(b"\r")

    def _hear(self, channel: Channel, line: bytes) -> None:
        state, context = self._state_of(channel), self._context
        request, wanted = _AWAITED[state]
        if state == "syncslots-reply" and line.startswith(b"-NOTREADY"):
            self.task.state = "send-syncslots"
        elif not line.startswith(wanted):
            reply = line[:_LONGEST_LINE].decode(errors="replace")
            self._fail(channel, f"Error reply to {request} from the source: {reply}")
        elif state == "rdbchannel-reply":
            self.task.state, self.task.snapshot_state = "accumulate-buffer", "rdbchannel-transfer"
        elif channel is self._snapshot:
            self._send(channel, "RDBCHANNEL", self.task.id)
            self._enter(channel, "rdbchannel-reply")
        elif state == "auth-reply":
            self._send(channel, "CONF", "NODE-ID", context.topology.myself.id)
            self._enter(channel, "handshake-reply")
        elif state == "handshake-reply":
            self._ask_for_slots()
        else:
            self._snapshot = Channel("RDB", context.now)
            self.task.state, self.task.snapshot_state = "init-rdbchannel", "connecting"
            context.actions.append(Connect(self._snapshot, self._source.place))

    def _ask_for_slots(self) -> None:
        ends = (end for run in ranges(self.task.slots) for end in run)
        self._send(self.main, "SYNC", self.task.id, *ends)
        self.task.state = "syncslots-reply"

    def _state_of(self, channel: Channel) -> str:
        return self.task.state if channel is self.main else self.task.snapshot_state

    def _enter(self, channel: Channel, state: str) -> None:
        if channel is self.main:
            self.task.state = state
        else:
            self.task.snapshot_state = state

    # The data.

    def _runnable(self) -> Channel | None:
        if self.task.state == "accumulate-buffer":
            return self._snapshot
        return self.main if self.task.state in _STREAMING else None

    def _regulate(self, channel: Channel) -> None:
        """What is not read here waits at the source, under its limit for replicas."""
        limit = self._context.config.buffer_limit if channel is self.main else _SNAPSHOT_WINDOW
        if channel.is_throttled != (is_full := 0 < limit < channel.unread_size):
            channel.is_throttled = is_full
            self._context.actions.append(Throttle(channel, is_full))

    def _note_progress(self) -> None:
        if self.task.state == "streaming-buffer" and self._offset >= self._backlog:
            self.task.state = "wait-stream-eof"
            self._acknowledge()

    def _acknowledge(self) -> None:
        """Before the streaming, the source takes this only as a sign of life."""
        self._send(self.main, "ACK", self.task.state, self._offset)
        sent = self._acknowledged
        if self.task.state in _STREAMING and not (sent and sent[-1][0] == self._offset):
            sent.append((self._offset, self._context.now))
            self._forget_early_offsets()

    def _forget_early_offsets(self) -> None:
        sent, least = self._acknowledged, self._offset - self._context.config.handoff_lag
        while len(sent) > 1 and sent[0][0] < least:
            sent.popleft()

    def _check_pause(self) -> None:
        """A source that has given up waiting takes writes again, which a takeover would lose.

        Its pause began no sooner than the first acknowledgement that was close to the end.
        """
        self._forget_early_offsets()
        context = self._context
        waited = context.now - self._acknowledged[0][1] if self._acknowledged else 0
        if waited > context.config.write_pause_limit * _SAFE_SHARE_OF_PAUSE:
            self._fail(self.main, "The source may have ended its write pause")

    def _send(self, channel: Channel, *words: object) -> None:
        request = [b"CLUSTER", b"SYNCSLOTS", *(str(word).encode() for word in words)]
        self._context.actions.append(Write(channel, encode_request(request)))

    def _close(self, channel: Channel) -> None:
        channel.is_open, channel.unread_size = False, 0
        channel.unread.clear()
        self._context.actions.append(Close(channel))

    def _fail(self, channel: Channel, cause: str) -> None:
        self.failure = self.failure or f"{channel.name} channel - {cause}"
