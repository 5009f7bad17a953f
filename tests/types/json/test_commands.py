"""What recorded cases cannot show: limits, side effects, and where russet departs from Redis."""

import json

import pytest

from russet.cli.shell import manual
from tests.support.effects import Effects
from tests.support.wire import OK, Error


def nested(levels):
    return "[" * levels + "]" * levels


def refusal(reply):
    assert isinstance(reply, Error), reply
    return reply.text


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("$" + "[0,0]" * 80, "too many steps"),
        ("$" + "..*" * 40, "too many steps"),
        ("$" + "..[?(@" * 30 + "[?(@==1)]" + ")]" * 30, "too many steps"),
        ("$[?" + "(" * 64 + "@" + ")" * 64 + "]", "nests more than 64"),
        ("$" + ".a" * 600_000, "longer than 1 MB"),
        (f"$[?(@.text=~'{'a' * 200_000}')]", "too many steps"),
    ],
    ids=["unions", "descents", "filters", "nesting", "length", "pattern"],
)
def test_a_path_beyond_a_limit_is_refused(client, path, cause):
    client("JSON.SET", "k", "$", f'[{nested(100)},{{"text":"a"}}]')
    before = client("JSON.GET", "k")
    assert cause in refusal(client("JSON.DEL", "k", path))
    assert client("JSON.GET", "k") == before


def test_a_query_from_the_root_runs_once_for_all_that_a_filter_tests(client):
    client(
        "JSON.SET",
        "k",
        "$",
        json.dumps({"rows": [{"id": n} for n in range(5000)], "last": {"n": 7}}),
    )
    assert client("JSON.GET", "k", "$.rows[?(@.id==$..n && $..n)].id") == b"[7]"


def test_a_pattern_that_would_backtrack_is_answered(client):
    client("JSON.SET", "k", "$", json.dumps(["a" * 5000 + "!"]))
    assert client("JSON.GET", "k", "$[?(@=~'^(a+)+$')]") == b"[]"


def test_a_small_request_cannot_ask_for_a_vast_reply_or_document(client):
    client("JSON.SET", "k", "$", json.dumps([["x" * 1_000_000]]))
    repeated = "$[" + ",".join("0" * 5000) + "]"
    for command in ("JSON.GET", "JSON.RESP", "JSON.MGET"):
        assert "by more than 512 MB" in refusal(client(command, "k", repeated))
    assert "larger than 4 GB" in refusal(
        client("JSON.ARRAPPEND", "k", repeated, json.dumps("x" * 1_000_000))
    )


def test_no_edit_takes_a_document_beyond_127_levels(client):
    client("JSON.SET", "k", "$", '{"a":[]}')
    assert client("JSON.SET", "k", "$.b", nested(127)) is None
    assert client("JSON.MERGE", "k", "$.a", nested(127)) is None
    assert "recursion limit" in refusal(client("JSON.ARRAPPEND", "k", "$.a", nested(126)))
    assert client("JSON.ARRAPPEND", "k", "$.a", nested(125)) == [1]
    assert client("RESTORE", "copy", 0, client("DUMP", "k")) == OK


def test_an_emptied_array_of_numbers_takes_any_value(client):
    client("JSON.SET", "k", "$", '{"a":[1],"b":[0.5]}')
    client("JSON.ARRPOP", "k", "$.a")
    assert client("JSON.ARRAPPEND", "k", "$.a", '"x"') == [1]
    assert client("JSON.SET", "k", "$.b[0]", "null") == OK
    assert client("JSON.GET", "k") == b'{"a":["x"],"b":[null]}'


def test_arithmetic_with_no_result_leaves_the_number(client):
    client("JSON.SET", "k", "$", "[2,3]")
    assert "not a number" in refusal(client("JSON.NUMMULTBY", "k", "$[0]", "1e308"))
    assert client("JSON.GET", "k") == b"[2,3]"


def test_the_changes_before_a_failure_are_recorded_as_the_whole_document(client, engine):
    client("JSON.SET", "k", "$", '{"a":1,"b":9223372036854775807}')
    effects = Effects(engine)
    assert "overflow" in refusal(client("JSON.NUMINCRBY", "k", "$.*", 1))
    assert client("JSON.GET", "k", "$.a") == b"[2]"
    assert [line.split()[0] for line in effects.take()] == ["MULTI", "DEL", "RESTORE", "EXEC"]


def test_a_pop_is_recorded_without_the_format_that_a_replica_would_refuse(client, engine):
    client.pipeline([["HELLO", 3], ["JSON.SET", "k", "$", '{"a":[1,2],"format":[3]}']])
    effects = Effects(engine)
    assert client("JSON.ARRPOP", "k", "FORMAT", "EXPAND", "$.a", 0) == [1]
    assert client("JSON.ARRPOP", "k", "FORMAT", "STRINGS", "format", 0) == b"3"
    assert effects.take() == ["JSON.ARRPOP k $.a 0", "JSON.ARRPOP k .format 0"]


def test_a_path_that_is_not_text_is_not_taken_for_the_root(client):
    client("JSON.SET", "k", "$", "[1]")
    assert "UTF-8" in refusal(client("JSON.CLEAR", "k", b"\xff"))
    assert client("JSON.GET", "k") == b"[1]"


def test_several_paths_are_answered_in_their_order(client):
    client("JSON.SET", "k", "$", '{"a":1,"b":2}')
    assert client("JSON.GET", "k", "b", "a", "b") == b'{"b":2,"a":1}'
    assert client("JSON.GET", "k", "b", "$.c", "$[") == b'{"b":[2],"$.c":[]}'


def test_events_are_named_after_their_commands(client, connect):
    client("CONFIG", "SET", "notify-keyspace-events", "Kdgn")
    (listener := connect())("SUBSCRIBE", "__keyspace@0__:k")
    writes = ['SET k $ {"a":[1]}', "ARRAPPEND k $.a 2", "ARRAPPEND k $.b 2", "FORGET k $.a"]
    client.pipeline(f"JSON.{write}".split() for write in writes)
    events = [listener.read()[2] for _ in range(4)]
    assert events == [b"new", b"json.set", b"json.arrappend", b"json.del"]
    assert not listener.has_reply()
    assert client("EXISTS", "k") == 0


def test_acl_rules_cover_the_category_and_every_key(client, connect):
    client("ACL", "SETUSER", "u", "on", "nopass", "+@json", "%R~read", "%W~write")
    (user := connect())("AUTH", "u", "")
    allowed = ["JSON.GET read", "JSON.SET write $ 1", "JSON.MGET read $", "JSON.DEBUG HELP"]
    denied = ["JSON.SET read $ 1", "JSON.GET write", "JSON.MGET read other $", "GET read"]
    denied += ["JSON.MSET write $ 1 other $ 1", "JSON.DEBUG MEMORY other"]
    assert not [line for line in allowed if isinstance(user(*line.split()), Error)]
    assert all(refusal(user(*line.split())).startswith("NOPERM") for line in denied)


def test_maxmemory_refuses_only_what_adds(client):
    client("JSON.SET", "k", "$", "[1,2]")
    client("CONFIG", "SET", "maxmemory", 1)
    assert refusal(client("JSON.ARRAPPEND", "k", "$", 3)).startswith("OOM")
    assert client("JSON.ARRPOP", "k") == b"2"


def test_a_small_document_takes_less_memory_than_its_text(client):
    text = json.dumps({"id": 4711, "name": "Ada Lovelace", "tags": ["a", "b"], "active": True})
    client("JSON.SET", "k", "$", text)
    assert 0 < client("JSON.DEBUG", "MEMORY", "k") < len(text) * 0.75


def test_the_module_is_listed(client):
    assert [b"name", b"ReJSON", b"ver", 80800] in [each[:4] for each in client("MODULE", "LIST")]


def test_the_shell_completes_and_explains():
    assert {"NX", "FPHA", "BF16"} <= set(manual.next_words(["json.set", "k"]))
    assert manual.hint(["json.arrinsert", "k"]) == "path index value [value ...]"
    assert "JSON.MERGE key path patch" in manual.explain(["@json"])
