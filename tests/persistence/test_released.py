"""Directories that releases of russet wrote. Every later release must open them.

`python -m tests.persistence.test_released` adds one for the present version. None is ever changed.
"""

import json
import shutil
from pathlib import Path

import pytest

import russet
from tests.persistence.contents import contents, expected_contents, fill
from tests.persistence.opened import Opened

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("appendonly", ["no", "yes"])
@pytest.mark.parametrize("expected", sorted(RELEASED.glob("*.json")), ids=lambda path: path.stem)
def test_it_opens_with_all_its_content(open_data, directory, expected, appendonly):
    shutil.copytree(expected.with_suffix(""), directory, dirs_exist_ok=True)
    assert contents(open_data(appendonly=appendonly)) == expected_contents(expected)


def test_the_present_version_has_one():
    assert (RELEASED / f"{russet.__version__}.json").exists()


def write_directory():
    """A snapshot, and a log with the same content: every type in its base, and again after it."""
    directory = RELEASED / russet.__version__
    directory.mkdir(parents=True)
    with Opened(directory) as client:
        fill(client, bloom=True)
        client.pipeline([["SWAPDB", 0, 1], ["CONFIG", "SET", "appendonly", "yes"]])
        for line in (
            *("MULTI", "SET string 1 EXAT 4102444800", "INCRBYFLOAT string 0.5", "EXEC"),
            *("RPUSH list a b", "SADD set a b", "SPOP set", "ZADD zset 1 a", "PFADD sketch a"),
            *("HSETEX hash EXAT 4102444800 FIELDS 1 a b", "XADD stream * a b"),
            *("XGROUP CREATE stream g 0", "XREADGROUP GROUP g c STREAMS stream >"),
            *("BF.ADD bloom word-1", "SAVE"),
        ):
            client(*line.split())
        text = json.dumps(contents(client), separators=(",", ":"))
    (RELEASED / f"{russet.__version__}.json").write_text(text + "\n")


if __name__ == "__main__":
    write_directory()
