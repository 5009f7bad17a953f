"""The workers of pytest-xdist share one directory."""

import subprocess
import sys

import russet
from tests.support.keepers import keepers_of

SUITE = """
import pytest, russet

r = russet.Redis("data")

@pytest.mark.parametrize("number", range(6))
def test_counting(number):
    assert r.blpop("nothing", 0.3) is None
    assert r.sadd("counts", r.incr("n")) == 1
"""


def test_its_workers_count_together_and_leave_no_keeper(tmp_path):
    (tmp_path / "test_theirs.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-n2", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=150)
    assert "6 passed" in done.stdout, done.stdout
    assert not keepers_of(tmp_path / "data")
    with russet.Redis(tmp_path / "data") as client:
        assert client.scard("counts") == 6
