from russet.features.scripting.libraries import library_sources, replace_libraries
from tests.support.wire import OK, to_request


def library(name, function, result=1):
    return (
        f"#!lua name={name}\nredis.register_function('{function}', function() return {result} end)"
    )


def test_a_change_is_recorded_as_sent_and_a_refusal_is_not(engine, client):
    effects = []
    engine.set_effect_sink(effects.append, True)
    changes = [["FUNCTION", "LOAD", library("a", "f")], ["FUNCTION", "DELETE", "a"]]
    client.pipeline([*changes, changes[-1]])
    assert b"".join(effects) == b"".join(map(to_request, [["SELECT", 0], *changes]))
    assert engine.keyspace.dirty == 2


def test_a_restore_that_collides_changes_nothing(client):
    client.pipeline(["FUNCTION", "LOAD", library(*names)] for names in ("af", "bg"))
    payload = client("FUNCTION", "DUMP")
    client("FUNCTION", "FLUSH")
    client.pipeline(["FUNCTION", "LOAD", library(*names, 2)] for names in ("af", "cg"))
    assert client("FUNCTION", "RESTORE", payload).text == "ERR Library a already exists"
    assert client("FUNCTION", "RESTORE", payload, "REPLACE").text == "ERR Function g already exists"
    assert client("FCALL", "f", 0) == 2
    assert client("FUNCTION", "RESTORE", payload, "FLUSH") == OK
    assert [client("FCALL", name, 0) for name in "fg"] == [1, 1]


def test_redis_restores_our_dump(client, reference):
    client("FUNCTION", "LOAD", library("a", "f", 7))
    assert reference("FUNCTION", "RESTORE", client("FUNCTION", "DUMP"), "FLUSH") == OK
    assert reference.pipeline([["FCALL", "f", 0], ["FUNCTION", "FLUSH"]]) == [7, OK]


def test_a_snapshot_replaces_every_library(engine, client):
    client("FUNCTION", "LOAD", library("a", "f"))
    sources = [library("b", "f", 2).encode()]
    replace_libraries(engine, sources)
    assert library_sources(engine) == sources
    assert client("FCALL", "f", 0) == 2


def test_a_library_that_never_finishes_loading_is_refused(client):
    refusal = client("FUNCTION", "LOAD", "#!lua name=a\nfor i = 1, 1e10 do end")
    assert "FUNCTION LOAD timeout" in refusal.text
