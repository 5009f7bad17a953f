from russet._core import Snapshot


def test_a_write_under_a_snapshot_copies_no_long_value(client, engine):
    client.pipeline(["HSET", "key", number, bytes(20_000 + number)] for number in range(500))
    snapshot = Snapshot(engine.keyspace, [], [], compresses=False, has_checksum=False, key_delay=0)
    assert client("HSET", "key", 7, "short") == 0
    assert 0 < snapshot.bytes_copied < 100_000
