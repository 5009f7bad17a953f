def test_blocked_clients_are_served_in_the_order_they_came(client, connect):
    lowest, highest, several = connect(), connect(), connect()
    lowest.send("BZPOPMIN", "other", "z", 0)
    highest.send("BZPOPMAX", "z", 0)
    several.send("BZMPOP", 0, 2, "other", "z", "MAX", "COUNT", 5)
    assert not lowest.has_reply()
    assert client("ZADD", "z", 1, "a", 2, "b", 3, "c", 4, "d") == 4
    assert lowest.read() == [b"z", b"a", b"1"]
    assert highest.read() == [b"z", b"d", b"4"]
    assert several.read() == [b"z", [[b"c", b"3"], [b"b", b"2"]]]
    assert client("EXISTS", "z") == 0


def test_a_blocking_pop_in_a_transaction_does_not_wait(client, reference):
    requests = [["MULTI"], ["BZPOPMIN", "z", 0], ["BZMPOP", 0, 1, "z", "MIN"], ["EXEC"]]
    assert client.pipeline(requests) == reference.pipeline(requests)


def test_a_huge_sample_with_repeats_is_refused(client):
    client("ZADD", "z", 1, "a")
    assert client("ZRANDMEMBER", "z", -(2**40)).text.startswith("ERR value is out of range")
    assert client("ZRANDMEMBER", "z", -2, "WITHSCORES") == [b"a", b"1", b"a", b"1"]
