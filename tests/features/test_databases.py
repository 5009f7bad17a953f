from tests.support.effects import Effects


def test_swapping_changes_what_other_connections_see(connect):
    client, other = connect(), connect()
    client("SET", "k", 1, "EX", 100)
    other("SELECT", 1)
    client("SWAPDB", 0, 1)
    assert [client("TTL", "k"), other("TTL", "k")] == [-2, 100]


def test_flushdb_leaves_the_other_databases(client):
    client.pipeline([["SET", "k", 1], ["COPY", "k", "k", "DB", 1], ["FLUSHDB"]])
    assert client.pipeline([["DBSIZE"], ["SELECT", 1], ["DBSIZE"]]) == [0, "OK", 1]


def test_a_flush_is_recorded_even_if_it_finds_nothing(engine, client):
    effects = Effects(engine)
    client.pipeline([["FLUSHDB"], ["FLUSHALL", "ASYNC"]])
    assert effects.take() == ["FLUSHDB", "FLUSHALL ASYNC"]
