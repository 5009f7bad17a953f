"""redis-py's `json()`, and the viewer that reads through redis-py."""

import asyncio
import inspect
import itertools
import json

import pytest
import redis
import redis.asyncio

import russet
import russet.asyncio
from russet.types.json.viewer import VIEWER
from tests.support.modules import loading

DOCUMENT = {"name": "Zoë", "n": 1, "on": True, "tags": ["a"], "inner": {"n": 2.5}}


async def outcomes(client):
    """What every method gives, with a sync client or an asyncio one."""
    calls = [
        *(("set", "k", "$", DOCUMENT), ("get", "k"), ("get", "k", "$..n"), ("get", "k", "n", "on")),
        *(("mset", [("k", "$.n", 5), ("j", "$", [1])]), ("mget", ["k", "j", "none"], "$.n")),
        *(("numincrby", "k", "$..n", 2), ("toggle", "k", "$.on"), ("toggle", "k", ".on")),
        *(("strappend", "k", "!", "$.name"), ("strlen", "k", "$.name"), ("type", "k", "$.*")),
        *(("arrappend", "k", "$.tags", "b", 3), ("arrinsert", "k", "$.tags", 0, None)),
        *(("arrindex", "k", "$.tags", "b"), ("arrlen", "k", ".tags"), ("arrpop", "k", "$.tags")),
        *(("arrtrim", "k", "$.tags", 1, 1), ("objkeys", "k", "$.inner"), ("objlen", "k")),
        *(("merge", "k", "$", {"name": None}), ("resp", "k"), ("clear", "k", "$.inner")),
        *(("delete", "k", "$.on"), ("forget", "j"), ("get", "k", "$")),
    ]
    found = []
    for method, *arguments in calls:
        outcome = getattr(client.json(), method)(*arguments)
        found.append(await outcome if inspect.isawaitable(outcome) else outcome)
    return found


async def outcomes_with(make, **options):
    client = make(**options)
    found = await outcomes(client)
    await client.aclose() if hasattr(client, "aclose") else client.close()
    return found


@pytest.mark.parametrize("protocol", [2, 3])
def test_every_client_gives_the_same(start_server, protocol):
    port = start_server().port
    makers = [(redis.Redis, {"port": port}), (redis.asyncio.Redis, {"port": port})]
    makers += [(make, {"store": russet.Store()}) for make in (russet.Redis, russet.asyncio.Redis)]
    first, *others = (
        asyncio.run(outcomes_with(make, protocol=protocol, **where)) for make, where in makers
    )
    assert others == [first] * 3
    assert first[1] == DOCUMENT
    assert first[-1] == [{"inner": {}, "n": 7, "tags": ["a"]}]


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_embedded_client_gives_what_redis_does(start_server, protocol):
    port = start_server("redis", *loading("rejson")).port
    ours = asyncio.run(outcomes_with(russet.Redis, store=russet.Store(), protocol=protocol))
    assert ours == asyncio.run(outcomes_with(redis.Redis, port=port, protocol=protocol))


def test_a_pipeline_converts_its_replies():
    with russet.Redis(store=russet.Store()) as client:
        pipe = client.json().pipeline().set("k", "$", DOCUMENT).get("k", "$.tags")
        assert pipe.execute() == [True, [["a"]]]


def tree_of(document, protocol=2, most=None):
    with russet.Redis(store=russet.Store(), protocol=protocol) as client:
        client.execute_command("JSON.SET", "k", "$", json.dumps(document))
        return [line.decode() for line in itertools.islice(VIEWER.read(client, b"k"), most)]


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_viewer_draws_a_tree(protocol):
    assert tree_of({"name": "Zoë", "tags": ["a", {"n": None}], "none": {}}, protocol) == [
        "$: {3}",
        '├─ name: "Zoë"',
        "├─ tags: [2]",
        '│  ├─ 0: "a"',
        "│  └─ 1: {1}",
        "│     └─ n: null",
        "└─ none: {0}",
    ]


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_viewer_reads_a_large_document_in_parts(protocol):
    document = {'say "hi"': "x" * 100_000, "rows": [[n] for n in range(20_000)]}
    lines = tree_of(document, protocol, 205)
    assert lines[:4] == [
        "$: {2}",
        '├─ say "hi": a string of 100,000 bytes',
        "└─ rows: [20000]",
        "   ├─ 0: [1]",
    ]
    assert lines[-2:] == ["   ├─ 100: [1]", "   │  └─ 0: 100"]
