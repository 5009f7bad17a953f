"""One attempt to hand slots over, as the source makes it. `slot_import` shows the messages.

Once STREAM-EOF has left, the decision is the destination's. The source takes no writes until it
hears the destination's claim, or that there will be none, or until its patience ends.
"""

import logging

from russet.cluster.protocol.actions import Close, HoldWrites, StartStream, StopStream, Write
from russet.cluster.protocol.context import Context
from russet.cluster.protocol.liveness import Liveness
from russet.cluster.protocol.migration_task import Channel, Task
from russet.cluster.protocol.slot_import import STREAM_END

log = logging.getLogger("russet")

_STREAMING = ("send-bulk-and-stream", "send-stream")


class Export:
    """It fails by setting `failure`. Its owner sees on the bus that it has succeeded."""

    def __init__(self, context: Context, liveness: Liveness, task: Task, main: Channel) -> None:
        self.task = task
        self.failure: str | None = None
        self.main = main
        self.offset = 0
        """The bytes of writes that have been passed on, which the shell counts."""
        self.paused_at = 0
        self._context = context
        self._liveness = liveness
        self._snapshot: Channel | None = None
        self._snapshot_at = self._drain_deadline = self._probed_at = 0
        task.state, task.snapshot_state = "wait-rdbchannel", "none"
        context.actions.append(Write(main, b"+RDBCHANNELSYNCSLOTS\r\n"))

    def start_snapshot(self, channel: Channel) -> None:
        self._snapshot, self._snapshot_at = channel, self._context.now
        self.task.state, self.task.snapshot_state = "send-bulk-and-stream", "rdbchannel-transfer"
        self._context.actions += [
            Write(channel, b"+SLOTSSNAPSHOT\r\n"),
            StartStream(self.main, channel, self.task.slots),
        ]

    def end_snapshot(self, channel: Channel, error: str | None) -> None:
        if channel is not self._snapshot or self.task.state != "send-bulk-and-stream":
            return
        if error:
            self.fail(f"RDB channel - Failed to send slots snapshot: {error}")
        else:
            self.task.state, self.task.snapshot_state = "send-stream", "completed"
            self.main.heard_at = self._context.now

    def acknowledge(self, state: str, offset: int) -> None:
        context, config = self._context, self._context.config
        self.main.heard_at = now = context.now
        if self.failure or self.task.state not in _STREAMING:
            return
        if state == "wait-stream-eof" and not self._drain_deadline:
            self._drain_deadline = now + max(config.drain_limit, 2 * (now - self._snapshot_at))
        is_streaming = state in ("streaming-buffer", "wait-stream-eof")
        if is_streaming and self.offset - offset <= config.handoff_lag:
            self.task.state, self.task.snapshot_state = "stream-eof", "completed"
            self.paused_at = now
            context.actions += [HoldWrites(True), StopStream(), Write(self.main, STREAM_END)]

    def lose(self, channel: Channel) -> None:
        """The destination hangs up on success too, and the snapshot's sender notices by itself."""
        channel.is_open = False
        if channel is self.main and not self.paused_at:
            self.fail("Main and RDB channel clients are disconnected.")

    def tick(self) -> None:
        now = self._context.now
        if self.paused_at:
            self._watch_pause()
        elif self.task.state == "send-bulk-and-stream":
            return
        elif now - self.main.heard_at > self._context.config.silence_limit:
            self.fail("Main channel - Connection timeout")
        elif 0 < self._drain_deadline < now:
            self.fail("Sync buffer drain timeout")

    def fail(self, cause: str) -> None:
        self.failure = self.failure or cause

    def end(self, *, has_failed: bool) -> None:
        actions = self._context.actions
        actions.append(HoldWrites(False) if self.paused_at else StopStream())
        actions += [Close(channel) for channel in (self.main, self._snapshot) if channel]

    def _watch_pause(self) -> None:
        """Halfway, ask every master for news. The second half counts from then, even if late."""
        context, limit = self._context, self._context.config.write_pause_limit
        if context.now - (self._probed_at or self.paused_at) < limit / 2:
            return
        others = [node for node in context.topology.voters if node is not context.topology.myself]
        if not self._probed_at:
            self._probed_at = context.now
            for node in others:
                self._liveness.ping(node)
            return
        answered = sum(node.pong_received >= self._probed_at for node in others)
        if 2 * (answered + 1) >= len(context.topology.voters):
            self._outbid()
        self.fail(
            "Write pause timeout during slot handoff: "
            f"destination did not take ownership within {limit} ms."
        )

    def _outbid(self) -> None:
        """The destination may have made a claim that no majority has heard, and then died.

        It would undo the writes that are taken from now on, unless this node's epoch is greater.
        """
        topology = self._context.topology
        topology.next_epoch()
        topology.outrank_everyone()
        self._context.announce(topology.peers)
        log.info("Keeping the slots under the new epoch %s", topology.myself.config_epoch)
