"""Requests with the replies that Redis gave, in a `.jsonl` or `.jsonl.xz` file of one case a line.

A case has a `name`, a `protocol` and `steps`, and runs on one new connection. Strings are latin-1,
one character a byte. A step has `send`, the raw reply `expect`, and a `match` from `MATCHES` if the
reply need not be the same byte for byte.
"""

import io
import json
import lzma
import math
import re
import shutil

import pytest

from tests.persistence.opened import Opened
from tests.support.waiting import eventually
from tests.support.wire import EngineClient, Error, Tagged, read_reply

_NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)")


def are_close(ours, theirs):
    """The same structure, with numbers, also inside strings, that differ only by rounding."""
    if type(ours) is not type(theirs):
        return False
    match ours:
        case list():
            return len(ours) == len(theirs) and all(map(are_close, ours, theirs))
        case Tagged(marker, value):
            return marker == theirs.marker and are_close(value, theirs.value)
        case bytes():
            return are_close(ours.decode("latin-1"), theirs.decode("latin-1"))
        case str():
            return are_close(_with_numbers(ours), _with_numbers(theirs))
        case int() | float():
            return math.isclose(ours, theirs, rel_tol=1e-4, abs_tol=1e-6)
    return ours == theirs


def _with_numbers(text):
    return [float(part) if at % 2 else (part,) for at, part in enumerate(_NUMBER.split(text))]


def _in_order(reply):
    match reply:
        case list():
            return sorted(map(repr, reply))
        case Tagged("%", items):
            return "%", _in_order(list(zip(items[::2], items[1::2], strict=True)))
        case Tagged("~", items):
            return "~", _in_order(items)
    return reply


MATCHES = {
    "close": are_close,
    "unordered": lambda ours, theirs: _in_order(ours) == _in_order(theirs),
    "error": lambda ours, theirs: isinstance(ours, Error),
    # For what depends on chance or on the clock: an error only where Redis gave one.
    "outcome": lambda ours, theirs: isinstance(ours, Error) == isinstance(theirs, Error),
}


def read_cases(path):
    with _opened(path, "rt") as lines:
        return list(map(json.loads, lines))


def write_cases(path, cases):
    with _opened(path, "wt") as lines:
        lines.writelines(json.dumps(case) + "\n" for case in cases)


def _opened(path, mode):
    return lzma.open(path, mode) if path.suffix == ".xz" else path.open(mode)


def for_each_case(path):
    """Gives a test the parameter `case`."""
    return pytest.mark.parametrize("case", read_cases(path), ids=lambda case: case["name"])


def check_case(client, case):
    """The client is a new one, of an engine or of a server."""
    client("HELLO", case["protocol"])
    for number, step in enumerate(case["steps"]):
        client.send(*(word.encode("latin-1") for word in step["send"]))
        ours, theirs = _raw_reply(client), step["expect"].encode("latin-1")
        place = f"step {number} of {case['name']}: {step['send']!r:.600}"
        if "match" in step:
            replies = read_reply(io.BytesIO(ours)), read_reply(io.BytesIO(theirs))
            assert MATCHES[step["match"]](*replies), f"{place}\n{ours!r} is unlike\n{theirs!r}"
        else:
            assert ours == theirs, f"{place}\n{ours!r} is not\n{theirs!r}"


def check_queries(snapshot, directory):
    """Load a copy of `NAME.rdb`, and check the case in `NAME.queries.jsonl`."""
    shutil.copyfile(snapshot, directory / "dump.rdb")
    with Opened(directory) as client:
        check_case(client, queries_of(snapshot))


def queries_of(snapshot):
    (case,) = read_cases(snapshot.with_suffix(".queries.jsonl"))
    return case


def _raw_reply(client):
    if not isinstance(client, EngineClient):
        return client.read_raw()

    def output():
        client.connection.engine.run_timers()
        return client.connection.take_output()

    return eventually(output)
