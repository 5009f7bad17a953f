"""The packets of Redis's cluster bus, version 1. Numbers are big-endian.

Every packet starts with a header of 2,256 bytes, in which its sender describes itself. PING, PONG
and MEET go on with gossip entries of 104 bytes, and then with extensions.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from russet.cluster.protocol.slots import Slots, to_bitmap

NODE_ID = re.compile(r"[0-9a-z]{40}")
HOST = re.compile(r"[0-9A-Za-z.:%_-]{0,255}")
NODE_NAME = re.compile(r"[^\x00-\x20\x7f!\"#$%&'()*+,:;<=>?@\[\\\]^{|}~]{0,255}")
"""What cannot be taken for the punctuation of nodes.conf."""

# The flags of a node.
MASTER, REPLICA, SUSPECTED, FAILED, MYSELF, HANDSHAKE, NO_ADDRESS = (1 << bit for bit in range(7))
NO_FAILOVER = 1 << 9
# The flags of a packet.
PAUSED, FORCE_VOTE, READS_EXTENSIONS = 1, 2, 4
READS_SECRET = 128
"""Only russet sets it. Redis shows the same by sending its secret."""

_SIGNATURE, _VERSION = b"RCmb", 1
_PREFIX = struct.Struct(">4sIH2xH")
_HEADER = struct.Struct(">4sIHHHHQQQ40s2048s40s46sH30xHHHBB2x")
_RUMOUR = struct.Struct(">40sII46sHHHH2x")
_EXTENSION = struct.Struct(">IH2x")
_FORGOTTEN = struct.Struct(">40sQ")
_CLAIM = struct.Struct(">Q40s2048s")
_LENGTHS = struct.Struct(">II")
_NO_NODE = bytes(40)
_LARGEST_NUMBER = 2**63 - 1
_LARGEST_PACKET = 8 << 20
_LARGEST_PUBLICATION = (1 << 30) + _LARGEST_PACKET
# To Valkey, 4 is an address. That never has the form of a secret, and Valkey is sent none.
_HOSTNAME, _NODE_NAME, _FORGOTTEN_NODE, _SHARD, _SECRET = range(5)


class MalformedPacketError(ValueError):
    pass


class Kind(IntEnum):
    PING = 0
    PONG = 1
    MEET = 2
    FAIL = 3
    PUBLISH = 4
    AUTH_REQ = 5
    """A replica asks for a vote."""
    AUTH_ACK = 6
    UPDATE = 7
    MFSTART = 8
    """A replica asks its master to pause for a manual failover."""
    PUBLISHSHARD = 10


_KINDS = {kind.value: kind for kind in Kind}
_PUBLICATIONS = (Kind.PUBLISH, Kind.PUBLISHSHARD)


class Place(NamedTuple):
    """Where a node listens. `port` is the TLS one if the bus uses TLS, and `other_port` if not."""

    ip: str
    port: int
    other_port: int
    bus_port: int


class Rumour(NamedTuple):
    """What the sender thinks of a third node. Times are Unix seconds."""

    id: str
    ping_sent: int
    pong_received: int
    place: Place
    flags: int


class Extensions(NamedTuple):
    shard: str = ""
    hostname: str = ""
    name: str = ""
    forgotten: tuple[tuple[str, int], ...] = ()
    """Nodes to keep out, each with the seconds that are left of its ban."""
    secret: str = ""


class Gossip(NamedTuple):
    rumours: Sequence[Rumour]
    extensions: Extensions | None


class Failure(NamedTuple):
    node: str


class Claim(NamedTuple):
    node: str
    epoch: int
    slots: Slots


class Publication(NamedTuple):
    channel: bytes
    message: bytes


Body: TypeAlias = Gossip | Failure | Claim | Publication | None


@dataclass(slots=True)
class Packet:
    kind: Kind
    sender: str
    current_epoch: int
    config_epoch: int
    """A replica gives its master's, and its master's slots."""
    slots: Slots
    master: str | None
    offset: int
    place: Place
    """Its `ip` is empty unless the sender announces one."""
    node_flags: int
    sees_cluster_down: bool
    flags: int
    body: Body = None


def encode(packet: Packet) -> bytes:
    rumours: list[bytes] = []
    extensions: list[bytes] = []
    match packet.body:
        case Gossip(told, extended):
            rumours = [_encode_rumour(rumour) for rumour in told]
            extensions = list(_encode_extensions(extended)) if extended else []
            body = b"".join(rumours + extensions)
        case Failure(node):
            body = node.encode()
        case Claim(node, epoch, slots):
            body = _CLAIM.pack(epoch, node.encode(), to_bitmap(slots))
        case Publication(channel, message):
            body = b"".join((_LENGTHS.pack(len(channel), len(message)), channel, message))
        case None:
            body = b""
    ip, port, other_port, bus_port = packet.place
    header = _HEADER.pack(
        *(_SIGNATURE, _HEADER.size + len(body), _VERSION, port, packet.kind, len(rumours)),
        *(packet.current_epoch, packet.config_epoch, packet.offset, packet.sender.encode()),
        *(to_bitmap(packet.slots), (packet.master or "").encode(), ip.encode(), len(extensions)),
        *(other_port, bus_port, packet.node_flags, packet.sees_cluster_down, packet.flags),
    )
    return header + body


def _encode_rumour(rumour: Rumour) -> bytes:
    node, ping, pong, (ip, port, other_port, bus_port), flags = rumour
    return _RUMOUR.pack(node.encode(), ping, pong, ip.encode(), port, bus_port, flags, other_port)


def _encode_extensions(extensions: Extensions) -> Iterator[bytes]:
    names = ((_HOSTNAME, extensions.hostname), (_NODE_NAME, extensions.name))
    for kind, content in (
        *((kind, name.encode() + b"\0") for kind, name in names if name),
        *((_FORGOTTEN_NODE, _FORGOTTEN.pack(n.encode(), s)) for n, s in extensions.forgotten),
        (_SHARD, extensions.shard.encode()),
        *([(_SECRET, extensions.secret.encode())] if extensions.secret else []),
    ):
        padded = content + bytes(-len(content) % 8)
        yield _EXTENSION.pack(_EXTENSION.size + len(padded), kind) + padded


class Framer:
    """Cuts a link's bytes into packets. It allocates for what arrives, not for what is promised."""

    __slots__ = ("_pending",)

    def __init__(self) -> None:
        self._pending = bytearray()

    def feed(self, data: bytes) -> Iterator[bytes]:
        pending = self._pending
        pending += data
        while len(pending) >= _PREFIX.size:
            signature, size, _, kind = _PREFIX.unpack_from(pending)
            largest = _LARGEST_PUBLICATION if kind in _PUBLICATIONS else _LARGEST_PACKET
            if signature != _SIGNATURE:
                raise MalformedPacketError("it does not speak the cluster bus")
            if not _HEADER.size <= size <= largest:
                raise MalformedPacketError(f"a packet of type {kind} cannot have {size} bytes")
            if len(pending) < size:
                return
            frame = bytes(pending[:size])
            del pending[:size]
            yield frame


def decode(frame: bytes) -> Packet | None:
    """`None` is for a version or a kind that russet does not know, which is no fault."""
    try:
        return _decode(frame)
    except struct.error:
        raise MalformedPacketError("its length does not fit its content") from None


def _decode(frame: bytes) -> Packet | None:
    (
        *(_, _, version, port, number, rumours, current_epoch, config_epoch, offset, sender),
        slots, master, ip, extensions, other_port, bus_port, node_flags, state, flags,
    ) = _HEADER.unpack_from(frame)  # fmt: skip
    if version != _VERSION or (kind := _KINDS.get(number)) is None:
        return None
    rest, body = frame[_HEADER.size :], None
    if kind <= Kind.MEET:
        body = _decode_gossip(rest, rumours, extensions if flags & READS_EXTENSIONS else 0)
    return Packet(
        kind,
        _node_id(sender),
        _number(current_epoch),
        _number(config_epoch),
        _slots(slots),
        None if master == _NO_NODE else _node_id(master),
        offset if offset <= _LARGEST_NUMBER else 0,  # Redis may send -1 for "none yet".
        _place(ip, port, other_port, bus_port),
        node_flags,
        bool(state),
        flags,
        body or _decode_body(kind, rest),
    )


def _decode_body(kind: Kind, rest: bytes) -> Body:
    if kind is Kind.FAIL:
        return Failure(_node_id(*struct.unpack("40s", rest)))
    if kind is Kind.UPDATE:
        epoch, node, slots = _CLAIM.unpack(rest)
        return Claim(_node_id(node), _number(epoch), _slots(slots))
    if kind in _PUBLICATIONS:
        channel, message = _LENGTHS.unpack_from(rest)
        middle = _LENGTHS.size + channel
        _expect_end(rest, middle + message)
        return Publication(rest[_LENGTHS.size : middle], rest[middle:])
    _expect_end(rest, 0)
    return None


def _decode_gossip(rest: bytes, count: int, extensions: int) -> Gossip:
    at = count * _RUMOUR.size
    rumours = [
        Rumour(_node_id(node), ping, pong, _place(ip, port, other, bus), flags)
        for node, ping, pong, ip, port, bus, flags, other in _RUMOUR.iter_unpack(rest[:at])
    ]
    found: dict[int, bytes] = {}
    forgotten = []
    for _ in range(extensions):
        size, kind = _EXTENSION.unpack_from(rest, at)
        if size < _EXTENSION.size or size % 8:
            raise MalformedPacketError(f"an extension cannot have {size} bytes")
        found[kind] = content = rest[at + _EXTENSION.size : at + size]
        if kind == _FORGOTTEN_NODE:
            node, seconds = _FORGOTTEN.unpack(content)
            forgotten.append((_node_id(node), seconds))
        at += size
    _expect_end(rest, at)
    if not found:
        return Gossip(rumours, None)
    shard = _node_id(found[_SHARD]) if _SHARD in found else ""
    hostname = _text(found.get(_HOSTNAME, b""), HOST)
    name = _text(found.get(_NODE_NAME, b""), NODE_NAME)
    secret = _text(found.get(_SECRET, b""), NODE_ID)
    return Gossip(rumours, Extensions(shard, hostname, name, tuple(forgotten), secret))


def _expect_end(rest: bytes, at: int) -> None:
    if len(rest) != at:
        raise struct.error


def _number(value: int) -> int:
    if value > _LARGEST_NUMBER:
        raise MalformedPacketError("an epoch is out of range")
    return value


def _text(field: bytes, form: re.Pattern[str]) -> str:
    """A name that could break a line of nodes.conf counts as none."""
    name = field.partition(b"\0")[0].decode(errors="replace")
    return name if form.fullmatch(name) else ""


# The same few values come again and again, so these three remember their results.


@lru_cache(maxsize=4096)
def _node_id(field: bytes) -> str:
    if not NODE_ID.fullmatch(name := field.decode("latin-1")):
        raise MalformedPacketError("a node's ID is not 40 letters and digits")
    return name


@lru_cache(maxsize=4096)
def _place(ip: bytes, port: int, other_port: int, bus_port: int) -> Place:
    return Place(_text(ip, HOST)[:45], port, other_port, bus_port)


@lru_cache(maxsize=1024)
def _slots(bitmap: bytes) -> Slots:
    return int.from_bytes(bitmap, "little")
