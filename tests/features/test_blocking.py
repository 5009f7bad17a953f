import pytest

from russet._core import encode_request
from russet.kernel.info import section_fields
from tests.support.effects import Effects
from tests.support.waiting import eventually


@pytest.fixture
def waiting(connect):
    def start(request):
        client = connect()
        client.write(encode_request(request.encode().split()))
        assert not client.has_reply()
        return client

    return start


def test_the_first_to_wait_is_the_first_served(client, waiting):
    first, second, third = waiting("BLPOP a b 0"), waiting("BRPOP b 0"), waiting("BLPOP b 0")
    assert client("RPUSH", "b", 1, 2) == 2
    assert (first.read(), second.read()) == ([b"b", b"1"], [b"b", b"2"])
    assert not third.has_reply()


def test_a_client_that_has_gone_takes_nothing(client, waiting):
    waiting("BLPOP a 0").close()
    client("RPUSH", "a", 1)
    assert client("LLEN", "a") == 1


def test_a_moved_item_serves_those_who_wait_for_its_destination(client, waiting):
    popper, mover = waiting("BLMPOP 0 1 b LEFT"), waiting("BLMOVE a b LEFT RIGHT 0")
    client("RPUSH", "a", 1)
    assert (mover.read(), popper.read()) == (b"1", [b"b", [b"1"]])


def test_a_value_of_another_type_or_one_that_has_gone_again_ends_no_wait(client, waiting):
    popper = waiting("BLPOP a 0")
    client("SET", "a", 1)
    client.pipeline([["DEL", "a"], ["MULTI"], ["RPUSH", "a", 1], ["DEL", "a"], ["EXEC"]])
    assert not popper.has_reply()


def test_a_fractional_time_out_ends_the_wait(engine, waiting):
    popper = waiting("BLPOP a 0.001")
    eventually(lambda: engine.run_timers() or popper.has_reply())
    assert popper.read() == popper("LMPOP", 1, "a", "LEFT")


def test_a_served_pop_is_recorded_in_its_plain_form(engine, client, waiting):
    effects = Effects(engine)
    waiting("BLMPOP 0 2 a b RIGHT COUNT 5")
    client("RPUSH", "b", 1, 2)
    assert effects.take() == ["RPUSH b 1 2", "RPOP b 2"]


def test_info_counts_waiting_clients_and_their_keys(engine, client, waiting):
    def counts():
        fields = section_fields(engine, "clients")
        return fields["blocked_clients"], fields["total_blocking_keys"]

    waiting("BLPOP a b c 0"), waiting("BLPOP a a 0")
    assert counts() == (2, 3)
    client("RPUSH", "a", 1, 2)
    assert counts() == (0, 0)


def test_group_members_that_get_nothing_count_as_seen(client, waiting, clock):
    client("XGROUP", "CREATE", "s", "g", 0, "MKSTREAM")
    readers = [waiting(f"XREADGROUP GROUP g {name} BLOCK 0 STREAMS s >") for name in "abc"]
    client("XGROUP", "DELCONSUMER", "s", "g", "c")
    clock.advance(5)
    client("XADD", "s", "*", "f", "v")
    assert [reader.has_reply() for reader in readers] == [True, False, False]
    idle = {row[1]: row[row.index(b"idle") + 1] for row in client("XINFO", "CONSUMERS", "s", "g")}
    assert idle == {b"a": 0, b"b": 0, b"c": 0}


def test_a_stream_that_arrives_with_idle_entries_serves_a_claim(client, waiting, clock):
    client.pipeline(["XGROUP", "CREATE", key, "g", 0, "MKSTREAM"] for key in ("s", "old"))
    client("XADD", "old", "1-1", "f", "v")
    client("XREADGROUP", "GROUP", "g", "c", "STREAMS", "old", ">")
    clock.advance(61)
    claimer = waiting("XREADGROUP GROUP g c BLOCK 0 CLAIM 60000 STREAMS s >")
    client("RENAME", "old", "s")
    assert claimer.read() == [[b"s", [[b"1-1", [b"f", b"v"], 61_000, 1]]]]


def test_claimers_take_an_entry_in_turn_as_it_falls_idle(engine, client, waiting, clock):
    client("XGROUP", "CREATE", "s", "g", 0, "MKSTREAM")
    claimers = [waiting(f"XREADGROUP GROUP g {n} BLOCK 0 CLAIM 10 STREAMS s >") for n in "abcd"]
    claimers.pop(1).close()
    client("XADD", "s", "1-1", "f", "v")
    for deliveries, claimer in enumerate(claimers):
        eventually(lambda claimer=claimer: engine.run_timers() or claimer.has_reply())
        assert claimer.read()[0][1][0][-1] == deliveries
        clock.advance(1)
    assert section_fields(engine, "clients")["blocked_clients"] == 0


@pytest.mark.parametrize(
    "seconds", ["1e400", "-1e400", "1e5000", "inf", "-inf", "nan", "1e-400", "-0.0009", "-0.001"]
)
def test_a_time_out_has_the_range_of_a_long_double(client, reference, seconds):
    requests = [["RPUSH", "k", "v"], ["BLPOP", "k", seconds]]
    assert client.pipeline(requests) == reference.pipeline(requests)
