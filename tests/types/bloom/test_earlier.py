"""Filters with russet's own hash, as the last release that created them wrote them."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.persistence.opened import Opened
from tests.support.wire import OK, to_request

EARLIER = Path(__file__).with_name("earlier")
EXPECTED = json.loads((EARLIER / "expected.json").read_text())


def answers(client, key):
    found = client("BF.MEXISTS", key, *range(600))
    return {"items": client("BF.CARD", key), "found": [n for n in range(600) if found[n]]}


def hash_width(client, key):
    return int(re.search(rb"hashwidth:(\d+)", client("BF.DEBUG", key)[1])[1])


@pytest.fixture
def log(tmp_path):
    shutil.copytree(EARLIER / "appendonlydir", tmp_path / "appendonlydir")
    return next(tmp_path.glob("appendonlydir/*.incr.aof"))


@pytest.mark.parametrize("has_checksums", [True, False])
def test_its_log_gives_the_same_answers_beside_new_filters(tmp_path, log, has_checksums):
    if not has_checksums:
        log.write_bytes(re.sub(rb"#CRC .*\n", b"", log.read_bytes()))
    for step in ("BF.ADD new a", "BGREWRITEAOF", "PING"):
        with Opened(tmp_path, appendonly="yes", bf_initial_size=7) as client:
            assert {key: answers(client, key) for key in EXPECTED["answers"]} == EXPECTED["answers"]
            client(*step.split())
            client.finish_jobs()
            assert (hash_width(client, "added"), hash_width(client, "new")) == (128, 64)


def test_what_redis_added_to_the_log_makes_redisblooms_filters(tmp_path, log):
    log.write_bytes(log.read_bytes() + to_request(["BF.ADD", "theirs", "a"]))
    for _ in range(2):
        with Opened(tmp_path, appendonly="yes") as client:
            assert (hash_width(client, "added"), hash_width(client, "theirs")) == (128, 64)
            assert client("INCR", "later") > 0


def test_its_payload_and_its_chunks_load(client):
    assert client("RESTORE", "restored", 0, bytes.fromhex(EXPECTED["payload"])) == OK
    for cursor, chunk in EXPECTED["chunks"]:
        assert client("BF.LOADCHUNK", "loaded", cursor, bytes.fromhex(chunk)) == OK
    expected = EXPECTED["answers"]["reserved"]
    assert answers(client, "restored") == answers(client, "loaded") == expected
    assert client("BF.SCANDUMP", "loaded", 0)[1].hex() == EXPECTED["chunks"][0][1]
    assert client("TYPE", "loaded") == "MBbloom--"
    assert sorted(client("SCAN", 0, "TYPE", "MBbloom--")[1]) == [b"loaded", b"restored"]
