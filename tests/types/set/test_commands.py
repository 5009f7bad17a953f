import pytest


@pytest.mark.parametrize("change", ["SADD", "SREM"])
def test_a_scan_meets_every_member_while_the_set_grows_or_shrinks(client, change):
    staying = {b"stays:%d" % n for n in range(200)}
    batches = [[b"%d:%d" % (batch, n) for n in range(1000)] for batch in range(12)]
    for batch in batches if change == "SREM" else ():
        client("SADD", "s", *batch)
    client("SADD", "s", *staying)
    seen, cursor = set(), b"0"
    for _ in range(100):
        cursor, members = client("SSCAN", "s", cursor, "COUNT", 10)
        seen.update(members)
        if cursor == b"0":
            break
        if batches:
            client(change, "s", *batches.pop())
    assert (cursor, batches) == (b"0", [])
    assert staying <= seen


@pytest.mark.parametrize(("size", "count"), [(10, 3), (10, 9), (1000, 3), (1000, 990)])
def test_popped_members_and_those_left_make_up_the_set(client, size, count):
    members = [b"m%d" % n for n in range(size)]
    client("SADD", "s", *members)
    popped = client("SPOP", "s", count)
    assert len(popped) == count
    assert sorted(popped + client("SMEMBERS", "s")) == sorted(members)


def test_a_huge_sample_with_repeats_is_refused(client):
    client("SADD", "s", "x" * 1_000_000)
    for count in (-(2**63) + 1, -1000):
        assert client("SRANDMEMBER", "s", count).text.startswith("ERR value is out of range")
    assert len(client("SRANDMEMBER", "s", 2**63 - 1)) == 1


def test_an_intersection_of_intsets_past_a_lowered_limit_is_a_table(client):
    client("SADD", "a", *range(9))
    client("CONFIG", "SET", "set-max-intset-entries", 4)
    assert client("SINTERSTORE", "b", "a", "a") == 9
    assert client("OBJECT", "ENCODING", "b") == b"hashtable"
