import functools
import re
import runpy
import sys
import textwrap
from pathlib import Path

import pytest
import redis

import russet

EXAMPLES = Path(__file__).parents[1] / "examples"
SHORT = sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"cache_failures"})


def run(example):
    return runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")


def check_output(example, capsys):
    promised = run(example)["__doc__"].partition("Prints:\n")[2]
    assert capsys.readouterr().out == textwrap.dedent(promised) != ""


@pytest.mark.parametrize("example", SHORT)
def test_example_prints_what_it_promises(example, capsys):
    check_output(example, capsys)


@pytest.mark.parametrize("example", SHORT)
def test_example_prints_the_same_on_redis(example, capsys, monkeypatch, shared_redis, reference):
    client_of_redis = functools.partial(redis.Redis, "127.0.0.1", shared_redis.port)
    monkeypatch.setattr(russet, "Redis", client_of_redis)
    check_output(example, capsys)


def test_cache_failures_are_driven_and_plotted(tmp_path, capsys, monkeypatch):
    plot = tmp_path / "plot.png"
    monkeypatch.setattr(sys, "argv", ["", "--seconds", "0.2", "--output", str(plot)])
    run("cache_failures")
    runs = re.findall(r"(\w+):.* (\w*guarded) +(\d+) queries", capsys.readouterr().out)
    queries = {(failure, kind): int(count) for failure, kind, count in runs}
    assert len(queries) == 6
    assert queries["Penetration", "guarded"] < 12 < queries["Penetration", "unguarded"] == 120
    assert plot.read_bytes().startswith(b"\x89PNG")
