"""What a replica says to a master, up to the start of the stream or of a snapshot."""

import re
from contextlib import suppress
from typing import NamedTuple

from russet.declare.settings import Settings
from russet.features.network.settings import PORT, TLS_PORT
from russet.replication.channel import Channel
from russet.replication.dialogue import RefusedError
from russet.replication.position import Position
from russet.replication.settings import ANNOUNCE_IP, ANNOUNCE_PORT, TLS_REPLICATION

VALKEY_VERSION = "9.0.0"
"""Valkey sends the deadlines of hash fields only to a replica that claims at least this."""


class Resumption(NamedTuple):
    id: str


class FullSync(NamedTuple):
    id: str
    offset: int


def greet(channel: Channel, settings: Settings) -> None:
    with suppress(RefusedError):  # Before AUTH, a refusal is as good a sign of life.
        channel.ask("PING")
    channel.sign_in()
    own_port = (settings[TLS_REPLICATION] and settings[TLS_PORT]) or settings[PORT]
    for option in (
        ("listening-port", settings[ANNOUNCE_PORT] or own_port),
        ("ip-address", settings[ANNOUNCE_IP]),
        ("capa", "eof", "capa", "psync2", "capa", "newer-types"),
        ("version", VALKEY_VERSION),
    ):
        if option[1]:
            with suppress(RefusedError):  # Each is optional, and PSYNC will meet any real obstacle.
                channel.ask("REPLCONF", *option)


def ask_for_stream(
    channel: Channel, position: Position | None, *, hands_over: bool
) -> Resumption | FullSync:
    """With `hands_over`, the peer is a replica, which is to become the master first."""
    wanted = (position.id, position.offset + 1) if position else ("?", -1)
    answer = str(channel.ask("PSYNC", *wanted, *(["FAILOVER"] if hands_over else [])))
    if found := re.fullmatch(r"FULLRESYNC ([0-9a-f]{40}) ([0-9]{1,18})", answer):
        return FullSync(found[1], int(found[2]))
    if position and (found := re.fullmatch(r"CONTINUE(?: ([0-9a-f]{40}))?", answer)):
        return Resumption(found[1] or position.id)
    raise ConnectionError(f"the master answered PSYNC with {answer[:100]!r}")
