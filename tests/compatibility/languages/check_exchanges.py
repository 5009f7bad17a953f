"""Debian's clients for other languages hold one exchange. `make clients` installs and runs them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

PROGRAMS = {
    "node-redis": ("node", "exchange.js"),
    "redis-rb": ("ruby", "exchange.rb"),
    "phpredis": ("php", "exchange_phpredis.php"),
    "Predis": ("php", "exchange_predis.php"),
}
EXPECTED = {
    "name": "exchange",
    "pipeline": ["你好\r\n", 1, {"name": "ann"}],
    "transaction": [2, 2],
    "aborted": True,
    "script": [13, "10"],
    "error": "WRONGTYPE",
    "message": ["news", "hello"],
}


@pytest.mark.parametrize("kind", ["russet", "redis"])
@pytest.mark.parametrize("library", PROGRAMS)
def test_a_client_connects_and_uses_pipelines_transactions_scripts_and_messages(
    start_server, library, kind
):
    server = start_server(kind, requirepass="secret")
    interpreter, source = PROGRAMS[library]
    url = f"redis://default:secret@127.0.0.1:{server.port}/2"
    output = subprocess.check_output(
        [interpreter, Path(__file__).with_name(source), url],
        env=os.environ | {"NODE_PATH": "/usr/share/nodejs"},
        timeout=120,
    )
    assert json.loads(output) == EXPECTED
    with server.client() as client:
        assert client.pipeline([["AUTH", "secret"], ["SELECT", 2], ["GET", "n"]])[-1] == b"13"
