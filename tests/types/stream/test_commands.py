import pytest

from tests.support.waiting import eventually
from tests.support.wire import NULL_ARRAY, OK, Error

FIELDS = [b"f", b"v"]
AS_MEMBER = ["XREADGROUP", "GROUP", "g"]


@pytest.fixture
def stream(client):
    """`s` holds 1-1, which consumer `c` of group `g` has pending."""
    client("XADD", "s", "1-1", *FIELDS)
    client("XGROUP", "CREATE", "s", "g", 0)
    client(*AS_MEMBER, "c", "STREAMS", "s", ">")


def test_ids_follow_the_clock_and_never_go_back(client, clock):
    assert client("XADD", "s", "*", *FIELDS) == b"1800000000000-0"
    clock.advance(-5)
    assert client("XADD", "s", "*", *FIELDS) == b"1800000000000-1"
    clock.advance(6)
    assert client("XADD", "s", "*", *FIELDS) == b"1800000001000-0"


def test_a_refused_command_creates_no_key(client):
    assert isinstance(client("XADD", "s", "0-0", *FIELDS), Error)
    assert isinstance(client("XGROUP", "CREATE", "s", "g", "x", "MKSTREAM"), Error)
    assert isinstance(client("XADD", "s", "IDMP", "p", "i", "1-1", *FIELDS), Error)
    assert client("EXISTS", "s") == 0


def test_errors_quote_names_as_they_were_sent(client):
    assert client("XPENDING", b"\xff", b"a\r\nb") == Error(
        "NOGROUP No such key '\xff' or consumer group 'a  b'"
    )


@pytest.mark.usefixtures("stream")
def test_every_waiting_reader_gets_what_came_after_it_asked(client, connect):
    readers = [connect(), connect()]
    for reader in readers:
        reader.send("XREAD", "BLOCK", 0, "STREAMS", "other", "s", "$", "$")
    client("XDEL", "s", "1-1")
    assert not readers[0].has_reply()
    client.pipeline([["MULTI"], *[["XADD", "s", "2-*", *FIELDS]] * 2, ["EXEC"]])
    for reader in readers:
        assert reader.read() == [[b"s", [[b"2-0", FIELDS], [b"2-1", FIELDS]]]]


@pytest.mark.usefixtures("stream")
def test_waiting_members_share_entries_in_order_of_arrival(client, connect):
    first, second = connect(), connect()
    first.send(*AS_MEMBER, "first", "BLOCK", 0, "STREAMS", "s", ">")
    second.send(*AS_MEMBER, "second", "BLOCK", 0, "STREAMS", "s", ">")
    for member, entry_id in ((first, b"2-0"), (second, b"3-0")):
        assert not member.has_reply()
        client("XADD", "s", entry_id, *FIELDS)
        assert member.read() == [[b"s", [[entry_id, FIELDS]]]]


@pytest.mark.usefixtures("stream")
@pytest.mark.parametrize(
    ("change", "code"),
    [
        ("DEL s", "NOGROUP"),
        ("XGROUP DESTROY s g", "NOGROUP"),
        ("FLUSHALL", "NOGROUP"),
        ("SWAPDB 0 1", "NOGROUP"),
        ("SET s text", "WRONGTYPE"),
    ],
)
def test_a_waiting_member_hears_that_its_group_has_gone(client, connect, change, code):
    member = connect()
    member.send(*AS_MEMBER, "d", "BLOCK", 0, "STREAMS", "s", ">")
    client(*change.split())
    assert member.read().text.startswith(code)


@pytest.mark.usefixtures("stream")
def test_nothing_waits_inside_a_transaction(client):
    read = ["BLOCK", 0, "STREAMS", "s"]
    requests = [["MULTI"], ["XREAD", *read, "$"], [*AS_MEMBER, "c", *read, ">"], ["EXEC"]]
    assert client.pipeline(requests)[-1] == [NULL_ARRAY, NULL_ARRAY]


@pytest.mark.usefixtures("stream")
def test_only_idle_entries_are_claimed(client, clock):
    clock.advance(0.999)
    assert client("XCLAIM", "s", "g", "d", 1000, "1-1") == []
    assert client("XAUTOCLAIM", "s", "g", "d", 1000, 0) == [b"0-0", [], []]
    clock.advance(0.001)
    assert client("XPENDING", "s", "g", "IDLE", 1000, "-", "+", 9) == [[b"1-1", b"c", 1000, 1]]
    assert client("XCLAIM", "s", "g", "d", 1000, "1-1") == [[b"1-1", FIELDS]]
    assert client("XPENDING", "s", "g", "-", "+", 9) == [[b"1-1", b"d", 0, 2]]


@pytest.mark.usefixtures("stream")
def test_a_claiming_read_gives_idle_entries_before_new_ones(client, clock):
    client("XADD", "s", "2-1", *FIELDS)
    clock.advance(2)
    assert client(*AS_MEMBER, "d", "CLAIM", 1000, "STREAMS", "s", ">") == [
        [b"s", [[b"1-1", FIELDS, 2000, 1], [b"2-1", FIELDS, 0, 0]]]
    ]
    assert client("XPENDING", "s", "g") == [2, b"1-1", b"2-1", [[b"d", b"2"]]]


@pytest.mark.usefixtures("stream")
def test_a_waiting_claim_ends_when_an_entry_becomes_idle(engine, client, clock):
    client.send(*AS_MEMBER, "d", "BLOCK", 0, "CLAIM", 30, "STREAMS", "s", ">")
    assert not client.has_reply()
    clock.advance(0.03)
    eventually(lambda: engine.run_timers() or client.has_reply())
    assert client.read() == [[b"s", [[b"1-1", FIELDS, 30, 1]]]]
    assert engine.timers.seconds_to_next() is None


@pytest.mark.usefixtures("stream")
def test_entries_are_claimed_in_order_of_release_and_then_of_delivery(client):
    client.pipeline([["XADD", "s", "2-*", *FIELDS]] * 3)
    client("XCLAIM", "s", "g", "c", 0, "2-2", "2-1", "2-0", "FORCE")
    assert client("XNACK", "s", "g", "FAIL", "IDS", 3, "2-0", "9-9", "1-1") == 2
    assert client("XPENDING", "s", "g", "IDLE", 1000, "-", "+", 1) == [[b"1-1", b"", -1, 1]]
    [[_, claimed]] = client(*AS_MEMBER, "d", "COUNT", 4, "CLAIM", 0, "STREAMS", "s", ">")
    assert [entry[0] for entry in claimed] == [b"2-0", b"1-1", b"2-2", b"2-1"]


@pytest.mark.usefixtures("stream")
@pytest.mark.parametrize("change", ["XNACK s g FAIL IDS 1 1-1", "XCLAIM s g c 0 1-1 IDLE 60000"])
def test_a_waiting_claim_ends_as_soon_as_an_entry_is_made_idle(client, connect, change):
    member = connect()
    member.send(*AS_MEMBER, "d", "BLOCK", 0, "CLAIM", 60000, "STREAMS", "s", ">")
    client(*change.split())
    assert member.read()[0][1][0][0] == b"1-1"


def test_a_waiting_claim_is_timed_from_a_later_delivery(engine, client, connect):
    client("XGROUP", "CREATE", "s", "g", 0, "MKSTREAM")
    for terms in ([], ["CLAIM", 5]):
        connect().send(*AS_MEMBER, "c", "BLOCK", 0, *terms, "STREAMS", "s", ">")
    engine.run_timers()
    client("XADD", "s", "1-1", *FIELDS)
    engine.run_timers()
    assert engine.timers.seconds_to_next() <= 0.005


def test_memory_is_accounted_and_comes_back(engine, client):
    client("XGROUP", "CREATE", "s", "g", 0, "MKSTREAM")
    empty = engine.keyspace.used_memory
    client.pipeline([["XADD", "s", "*", "name", "x" * 16]] * 2000)
    entries = engine.keyspace.used_memory - empty
    assert 2000 * 16 < entries < 2000 * 40
    client(*AS_MEMBER, "c", "STREAMS", "s", ">")
    assert engine.keyspace.used_memory - empty > entries + 2000 * 32
    assert client("XTRIM", "s", "MAXLEN", 0, "DELREF") == 2000
    assert engine.keyspace.used_memory - empty < 2000


def test_redis_restores_a_stream_whose_node_a_trim_has_emptied(client, reference):
    client.pipeline(map(str.split, ["XADD s 1 f v", "XADD s 2 f v", "XDEL s 2", "XTRIM s MINID 2"]))
    assert reference("RESTORE", "s", 0, client("DUMP", "s")) == OK
    assert (reference("XLEN", "s"), reference("XADD", "s", "2-*", "f", "v")) == (0, b"2-1")
