def _histograms(client):
    lines = client("INFO", "keysizes").decode().splitlines()[1:]
    return dict(line.split(":") for line in lines)


def test_keys_are_counted_by_the_power_of_two_below_their_length(client):
    client("MSET", "empty", "", "number", -100, "short", "abcdefg", "long", "x" * 2047)
    client("SADD", "set", *range(5))
    client("SELECT", 3)
    client("HSET", "hash", "a", 1)
    client("XADD", "stream", "*", "a", 1)
    assert _histograms(client) == {
        "db0_distrib_strings_sizes": "0=1,4=2,1K=1",
        "db0_distrib_sets_items": "4=1",
        "db3_distrib_hashes_items": "1=1",
    }


def test_the_counts_follow_expiry_and_a_swap(engine, client, clock):
    client("HSET", "hash", "a", 1, "b", 2)
    client("HEXPIRE", "hash", 1, "FIELDS", 1, "a")
    client("SET", "string", "value", "EX", 1)
    clock.advance(2)
    engine.tick()
    client("SWAPDB", 0, 1)
    assert _histograms(client) == {"db1_distrib_hashes_items": "1=1"}


def test_memory_is_counted_while_the_setting_is_on(client):
    client("RPUSH", "list", "x" * 5000)
    assert 4096 <= client("MEMORY", "USAGE", "list") < 8192
    client("CONFIG", "SET", "key-memory-histograms", "yes")
    assert _histograms(client) == {
        "db0_distrib_lists_items": "1=1",
        "db0_distrib_lists_sizes": "4K=1",
    }
    client("CONFIG", "SET", "key-memory-histograms", "no")
    assert _histograms(client) == {"db0_distrib_lists_items": "1=1"}
