"""A directory in each format that russet has written. Every later release must open them.

`python -m tests.persistence.test_released NUMBER` adds one for a new format. None is ever changed.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import russet
from tests.persistence.contents import contents, expected_contents, fill
from tests.persistence.opened import Opened
from tests.support.programs import Program
from tests.support.wire import Error

RELEASED = Path(__file__).with_name("released")

NEWER_DATA = [
    *("ARSET array 7 1 2.5 a-long-element", "ARSET array 5000000000 far", "ARINSERT array next"),
    *("XADD retried 4102444800000-1 a b", "XIDMPRECORD retried producer one 4102444800000-1"),
    *("XGROUP CREATE retried g 0", "XREADGROUP GROUP g c STREAMS retried >"),
    "XNACK retried g FAIL IDS 1 4102444800000-1",
    'JSON.SET json $ {"a":[1,2.5],"b":{"c":null},"d":"text"}',
    *("TS.CREATE series LABELS a b", "TS.MADD series 1000 1.5 series 2000 -3"),
    *("CF.ADD cuckoo a", "CMS.INITBYDIM counts 20 3", "CMS.INCRBY counts a 3 b 1"),
    *("TOPK.RESERVE top 2", "TOPK.ADD top a b a c"),
    *("TDIGEST.CREATE digest", "TDIGEST.ADD digest 1 2 9"),
]


@pytest.mark.parametrize("appendonly", ["no", "yes"])
@pytest.mark.parametrize("expected", sorted(RELEASED.glob("*.json")), ids=lambda path: path.stem)
def test_it_opens_with_all_its_content(open_data, directory, expected, appendonly):
    shutil.copytree(expected.with_suffix(""), directory, dirs_exist_ok=True)
    assert contents(open_data(appendonly=appendonly)) == expected_contents(expected)


def test_the_newest_has_every_kind_of_annotation_that_is_written_now(tmp_path):
    def kinds(directory):
        logs = b"".join(path.read_bytes() for path in directory.rglob("*.incr.aof"))
        return set(re.findall(rb"\n#([A-Z]+) ", logs))

    write_directory(tmp_path)
    assert kinds(tmp_path) == kinds(max(RELEASED.glob("*/"))) != set()


def write_directory(directory):
    """A snapshot, and a log with the same content: every type in its base, and again after it."""
    with Opened(directory) as client:
        fill(client, bloom=True)
        assert not any(isinstance(client(*line.split()), Error) for line in NEWER_DATA)
        client.pipeline([["SWAPDB", 0, 1], ["CONFIG", "SET", "appendonly", "yes"]])
    with Program("store = russet.Store(sys.argv[1]); print(); input()", directory) as owner:
        owner.line()
        with russet.Redis(directory, single_connection_client=True) as guest:
            for line in (
                *("MULTI", "SET string 1 EXAT 4102444800", "INCRBYFLOAT string 0.5", "EXEC"),
                *("RPUSH list a b", "SADD set a b", "SPOP set", "ZADD zset 1 a", "PFADD sketch a"),
                *("HSETEX hash EXAT 4102444800 FIELDS 1 a b", "XADD stream * a b"),
                *("XGROUP CREATE stream g 0", "XREADGROUP GROUP g c STREAMS stream >"),
                *("BF.ADD bloom word-1", *NEWER_DATA, "SAVE"),
            ):
                guest.connection.send_command(*line.split())
                guest.connection.read_response()
        owner.tell()
        owner.finish()


def add_format(number):
    with tempfile.TemporaryDirectory() as scratch:
        write_directory(directory := Path(scratch))
        shutil.copytree(
            directory, RELEASED / f"format-{number}", ignore=shutil.ignore_patterns(".*")
        )
        with Opened(directory) as client:
            text = json.dumps(contents(client), separators=(",", ":"))
    (RELEASED / f"format-{number}.json").write_text(text + "\n")


if __name__ == "__main__":
    add_format(sys.argv[1])
