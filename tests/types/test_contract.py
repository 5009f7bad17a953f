"""What must hold of every type in the table. A type without a sample fails each test."""

import pytest

from russet._core import LoadedSnapshot, Snapshot, replay_log, type_folders
from russet.assembly.standard import standard_catalog
from russet.declare.settings import Settings
from russet.kernel.engine import Engine
from russet.types.viewers import all_viewers
from tests.support.effects import Effects
from tests.support.wire import NULL_ARRAY, OK, EngineClient, Error
from tests.types.samples import KEY, sample_of

NAMES = {folder: name for name, folder in type_folders()}
LARGE = 150_000
MOST_COPIED = 1 << 20


@pytest.fixture(params=NAMES)
def folder(request):
    return request.param


@pytest.fixture
def sample(folder):
    return sample_of(folder)


@pytest.fixture(params=[3, 3000])
def count(request):
    return request.param


@pytest.fixture
def filled(client, sample, count):
    run(client, sample.fill(count))
    return client


@pytest.fixture
def twin(clock):
    engine = Engine(Settings(), standard_catalog(), clock=clock, seed=8)
    yield engine
    engine.close()


def run(client, requests):
    requests = (each.split() if isinstance(each, str) else each for each in requests)
    assert not [reply for reply in client.pipeline(requests) if isinstance(reply, Error)]


def digest(engine, key=KEY):
    found = engine.databases[0].full_digest_of(key.encode())
    assert found is not None
    return found


def snapshot_of(engine):
    return Snapshot(engine.keyspace, [], [], compresses=True, has_checksum=True, key_delay=0)


def load(snapshot, engine, tmp_path):
    with (tmp_path / "dump.rdb").open("wb") as file:
        snapshot.write(file)
    LoadedSnapshot(engine.keyspace, (tmp_path / "dump.rdb").read_bytes()).adopt()


def replay(commands, engine):
    client = EngineClient(engine)
    client.write(commands)
    while client.has_reply():
        assert not isinstance(client.read(), Error)


def test_a_type_has_its_name_and_a_viewer(filled, folder):
    assert filled("TYPE", KEY) == NAMES[folder]
    assert filled("SCAN", 0, "TYPE", NAMES[folder]) == [b"0", [KEY.encode()]]
    if measure := all_viewers()[NAMES[folder]].measure:
        assert filled(measure[0], KEY) == filled.connection.db.measure(KEY.encode())[0]


def test_an_rdb_file_holds_the_value_as_it_was_at_the_snapshot(
    filled, sample, engine, twin, tmp_path
):
    before, snapshot = digest(engine), snapshot_of(engine)
    run(filled, sample.writes)
    load(snapshot, twin, tmp_path)
    assert digest(twin) == before != digest(engine)
    load(snapshot_of(engine), twin, tmp_path)
    assert digest(twin) == digest(engine)


def test_restore_takes_what_dump_gives(filled, engine):
    assert filled("RESTORE", "restored", 0, filled("DUMP", KEY)) == OK
    assert digest(engine, "restored") == digest(engine)


def test_a_copy_is_equal_and_then_independent(filled, sample, engine):
    before = digest(engine)
    assert filled("COPY", KEY, "copy") == 1
    run(filled, sample.writes)
    assert digest(engine, "copy") == before != digest(engine)


def test_rename_keeps_the_value_and_its_deadline(filled, engine):
    before = digest(engine)
    run(filled, [f"EXPIRE {KEY} 100", f"RENAME {KEY} renamed"])
    assert (filled("EXISTS", KEY), filled("TTL", "renamed")) == (0, 100)
    assert digest(engine, "renamed") == before


def test_the_digest_follows_the_contents(filled, sample, count, engine, twin):
    other = EngineClient(twin)
    run(other, sample.fill(count))
    assert engine.keyspace.digest() == twin.keyspace.digest()
    run(other, sample.writes)
    assert engine.keyspace.digest() != twin.keyspace.digest()


def test_used_memory_is_the_sum_of_the_keys(client, sample, count, engine):
    def beside_the_key():
        return engine.keyspace.used_memory - client("MEMORY", "USAGE", KEY)

    run(client, ["SET other 1", f"SET {KEY} 1"])
    expected, empty = beside_the_key(), engine.keyspace.used_memory
    run(client, [f"DEL {KEY}", *sample.fill(count)])
    assert client("MEMORY", "USAGE", KEY) > 40 * count
    for write in sample.writes:
        snapshot = snapshot_of(engine)
        run(client, [write])
        assert beside_the_key() == expected
        del snapshot
    client("DEL", KEY)
    assert engine.keyspace.used_memory == empty


def test_replaying_the_effects_gives_the_same_value(client, sample, count, engine, twin):
    effects = []
    engine.set_effect_sink(effects.append, True)
    for requests in (sample.fill(count), *([write] for write in sample.writes)):
        run(client, requests)
        engine.flush_effects()
        assert effects, requests
        replay(b"".join(effects), twin)
        effects.clear()
        assert digest(twin) == digest(engine), requests


def test_a_rewrite_as_commands_gives_the_same_value(filled, engine, twin, tmp_path):
    with (tmp_path / "base.aof").open("wb") as file:
        snapshot_of(engine).write_commands(file, syncs=False)
    reader = EngineClient(twin).connection
    with (tmp_path / "base.aof").open("rb") as file:
        replay_log(reader, file, 0, lambda line: None, pytest.fail)
    assert digest(twin) == digest(engine)


def test_a_command_that_changes_nothing_is_not_propagated_or_watched(
    filled, sample, engine, connect
):
    before, effects, watcher = digest(engine), Effects(engine), connect()
    for request in sample.no_ops:
        watcher("WATCH", KEY)
        filled(*request.split())
        assert effects.take() == [], request
        is_spoilt = watcher.pipeline([["MULTI"], ["EXEC"]])[1] == NULL_ARRAY
        assert is_spoilt == sample.no_ops_spoil_watch, request
    assert digest(engine) == before


def test_one_write_under_a_snapshot_copies_only_pages(client, sample, engine):
    run(client, sample.fill(LARGE))
    assert client("MEMORY", "USAGE", KEY) > 5 * MOST_COPIED
    for write in sample.writes:
        snapshot = snapshot_of(engine)
        run(client, [write])
        assert 0 < snapshot.bytes_copied < MOST_COPIED, write
