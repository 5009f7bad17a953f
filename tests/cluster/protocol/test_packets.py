import os
import struct
from dataclasses import replace
from random import Random

import pytest

from russet.cluster.protocol import nodes_file
from russet.cluster.protocol.packets import (
    READS_EXTENSIONS,
    Claim,
    Extensions,
    Failure,
    Framer,
    Gossip,
    Kind,
    MalformedPacketError,
    Packet,
    Place,
    Publication,
    Rumour,
    decode,
    encode,
)
from tests.cluster.simulated import SimulatedCluster

ONE, OTHER = "1" * 40, "f" * 40
PLACE = Place("10.0.0.1", 6379, 6380, 16379)
GOSSIP = Gossip(
    [Rumour(OTHER, 0, 1_800_000_000, PLACE, 5)],
    Extensions(ONE, "host.example", "name", ((OTHER, 60),)),
)
BODIES = {
    Kind.PING: GOSSIP,
    Kind.PONG: Gossip([], None),
    Kind.MEET: GOSSIP,
    Kind.FAIL: Failure(OTHER),
    Kind.PUBLISH: Publication(b"channel", b"\0message"),
    Kind.PUBLISHSHARD: Publication(b"", b""),
    Kind.UPDATE: Claim(OTHER, 9, 1 << 16383),
    Kind.AUTH_REQ: None,
    Kind.AUTH_ACK: None,
    Kind.MFSTART: None,
}


def packet(kind):
    return Packet(kind, ONE, 7, 5, 0b101, OTHER, 99, PLACE, 2, True, READS_EXTENSIONS, BODIES[kind])


def resized(frame):
    return frame[:4] + struct.pack(">I", len(frame)) + frame[8:]


@pytest.mark.parametrize("kind", Kind)
def test_packet_survives_encoding_in_any_pieces(kind):
    frame, framer = encode(packet(kind)), Framer()
    stream = frame * 2
    frames = [each for at in range(0, len(stream), 7) for each in framer.feed(stream[at : at + 7])]
    assert [decode(each) for each in frames] == [packet(kind)] * 2


@pytest.mark.parametrize("kind", Kind)
def test_packet_of_the_wrong_length_is_malformed(kind):
    frame = encode(packet(kind))
    for wrong in (frame[:-1], frame + b"\0", frame + bytes(8)):
        with pytest.raises(MalformedPacketError):
            decode(resized(wrong))


@pytest.mark.parametrize(
    "start",
    [b"*1\r\n$4\r\nPING\r\n", b"RCmb\0\0\0\x10\0\1\0\0\0\0", b"RCmb\x7f\xff\xff\xff\0\1\0\0\0\0"],
)
def test_foreign_or_oversized_packet_is_refused_at_its_first_bytes(start):
    with pytest.raises(MalformedPacketError):
        list(Framer().feed(start))


def test_unknown_kinds_and_extensions_are_passed_over():
    frame = bytearray(encode(packet(Kind.PING)))
    frame[2215] += 1
    assert decode(resized(bytes(frame) + struct.pack(">IH2x", 48, 9) + b"x" * 40)).body == GOSSIP
    frame[13] = 9
    assert decode(bytes(frame)) is None


def test_valkeys_address_is_not_taken_for_a_secret():
    frame = bytearray(encode(packet(Kind.PING)))
    frame[2215] += 1
    for content, secret in ((b"10.0.0.1".ljust(16, b"\0"), ""), (b"5" * 40, "5" * 40)):
        extension = struct.pack(">IH2x", 8 + len(content), 4) + content
        assert decode(resized(bytes(frame) + extension)).body.extensions.secret == secret


def test_names_that_would_break_the_file_are_dropped():
    extensions = Extensions(ONE, "a b", "x\nvars")
    odd = replace(packet(Kind.PING), place=PLACE._replace(ip="1,2"), body=Gossip([], extensions))
    heard = decode(encode(odd))
    assert (heard.place.ip, heard.body.extensions) == ("", Extensions(ONE))


def damage(frame, random):
    frame = bytearray(frame)
    for _ in range(random.randint(1, 4)):
        # Most of a header is the bitmap of slots, where nothing can be malformed.
        at = random.choice([random.randrange(8, 90), random.randrange(2120, len(frame) + 1)])
        size = random.choice([1, 1, 2, 8])
        filler = random.choice([bytes(size), b"\xff" * size, random.randbytes(size)])
        frame[at : at + size * (random.random() < 0.9)] = filler
    return resized(bytes(frame))


@pytest.mark.parametrize("seed", range(int(os.environ.get("CLUSTER_SEEDS", "3"))))
def test_damaged_packets_raise_nothing_and_leave_a_file_that_loads(seed):
    """They come from members and name members, so that they get past the parser."""
    net, random, refused = SimulatedCluster(seed=seed), Random(seed), 0
    machine = net[random.choice(["a", "a1"])].machine
    ids = [node.myself.id for node in net.running]
    for _ in range(2000):
        kind = random.choice(list(Kind))
        master = random.choice([None, OTHER])
        frame = encode(replace(packet(kind), master=master, current_epoch=random.randrange(20)))
        for stand_in in (ONE, OTHER):
            frame = frame.replace(stand_in.encode(), random.choice(ids).encode())
        dialled = [peer.link for peer in machine.topology.peers if peer.link]
        is_answer = dialled and random.random() < 0.01
        link = random.choice(dialled) if is_answer else machine.accept("b", "a")
        before = machine.received.total()
        machine.receive(link, damage(frame, random))
        refused += machine.received.total() == before
        machine.tick()
        machine.take_actions()
        if random.random() < 0.05:
            nodes_file.parse(nodes_file.render(machine.context, False), False, 1)
    assert 200 < refused < 1900
