"""Replies that other implementations of Redis have been reported to get wrong, byte for byte."""

import json
from pathlib import Path

import pytest

from tests.support.waiting import eventually
from tests.support.wire import to_request

CASES = list(map(json.loads, Path(__file__).with_name("reported.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_reply_is_that_of_redis(engine, client, case):
    def reply():
        engine.run_timers()
        return client.connection.take_output().decode("latin-1")

    client("HELLO", case["protocol"])
    for step in case["steps"]:
        client.write(to_request(word.encode("latin-1") for word in step["send"]))
        assert eventually(reply) == step["expect"], step["send"]
