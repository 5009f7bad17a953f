"""russet and Redis side by side, sent the same rounds."""

import itertools

from tests.differential.checking import Check, DifferenceError, compare_contents
from tests.differential.contents import contents
from tests.differential.rounds import LIMITS, UNPIPELINED
from tests.support.modules import loading, modules_at_hand
from tests.support.servers import ServerProcess
from tests.support.waiting import eventually
from tests.support.wire import OK, Error, info_fields, to_request

_END = b"end of the round"
_LAST_WORD = b"the events are over"


class Side:
    """One server, with a client that reads its data and one that hears its events."""

    def __init__(self, server, stack):
        self.server = server
        self.reader = stack.enter_context(server.client())
        self._listener = stack.enter_context(server.client())
        self._listener("PSUBSCRIBE", "*")

    def play(self, round_):
        """Give the replies to a round, and the events and messages that it caused."""
        limits = itertools.chain(*LIMITS[round_.limits].items())
        setup = [
            ["FLUSHALL"],
            ["SCRIPT", "FLUSH"],
            ["FUNCTION", "FLUSH"],
            ["ACL", "DELUSER", "u", "v"],
        ]
        setup += [["CONFIG", "SET", *limits], ["HELLO", round_.protocol]]
        with self.server.client() as client:
            assert not [reply for reply in client.pipeline(setup) if isinstance(reply, Error)]
            self._take_events()
            replies = []
            for _, batch in itertools.groupby(round_.exchanges, _batch_of):
                requests = [*(exchange.request for exchange in batch), ["ECHO", _END]]
                client.write(b"".join(map(to_request, requests)))
                replies += iter(client.read, _END)
        return replies, self._take_events()

    def _take_events(self):
        self._listener.send("PING", _LAST_WORD)
        return [event[2:] for event in iter(self._listener.read, [b"pong", _LAST_WORD])]


class Pair(Check):
    def __init__(self, directory):
        super().__init__()
        self._directory = directory

    def __enter__(self):
        try:
            self.ours = self._start("russet", appendonly="yes", appendfsync="no")
            self.theirs = self._start("redis", *loading(*modules_at_hand()))
        except BaseException:
            self.close()
            raise
        return self

    def compare(self, round_):
        self._compare_with_redis(round_)
        self._compare_with_files()

    def _start(self, kind, *arguments, **settings):
        server = ServerProcess(
            kind,
            self._directory / kind,
            *arguments,
            notify_keyspace_events="AKEnocSTIV",
            **settings,
        )
        return Side(self.enter_context(server), self)

    def _compare_with_redis(self, round_):
        # The log then holds this round alone: its start in the base, and the rest as commands.
        assert self.ours.reader("FLUSHALL") == OK
        assert not isinstance(self.ours.reader("BGREWRITEAOF"), Error)
        our_replies, our_events = self.ours.play(round_)
        their_replies, their_events = self.theirs.play(round_)
        eventually(
            lambda: info_fields(self.ours.reader, "persistence")["aof_rewrite_in_progress"] == "0"
        )
        for exchange, ours, theirs in zip(
            round_.exchanges, our_replies, their_replies, strict=False
        ):
            if exchange.seen(ours) != exchange.seen(theirs):
                raise DifferenceError(
                    f"the reply to {exchange.request!r:.600}", russet=ours, Redis=theirs
                )
        if len(our_replies) != len(their_replies):
            raise DifferenceError("replies", russet=len(our_replies), Redis=len(their_replies))
        for ours, theirs in itertools.zip_longest(our_events, their_events):
            if ours != theirs:
                raise DifferenceError("an event", russet=ours, Redis=theirs)
        compare_contents(
            russet=contents(self.ours.reader),
            Redis=contents(self.theirs.reader),
        )

    def _compare_with_files(self):
        client = self.ours.reader
        before = contents(client, stored=True)
        # The snapshot comes first: it leaves the log alone, which then has to rebuild everything.
        assert client("DEBUG", "RELOAD") == OK
        compare_contents(before=before, snapshot=contents(client, stored=True))
        assert client("DEBUG", "LOADAOF") == OK, self.ours.server.log()[-2000:]
        compare_contents(before=before, log=contents(client, stored=True))


def _batch_of(exchange):
    return object() if exchange.request[0] in UNPIPELINED else None
