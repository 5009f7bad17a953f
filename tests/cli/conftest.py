import io
import sys
from typing import NamedTuple

import pytest

from russet.cli.main import main


class Outcome(NamedTuple):
    status: int
    output: str
    errors: str


@pytest.fixture
def program(monkeypatch, capsysbinary):
    """Runs `russet` in this process, with no terminal."""

    def run(*words):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
        try:
            main(list(map(str, words)))
            status = 0
        except SystemExit as ending:
            status = ending.code
        return Outcome(status, *(each.decode("latin-1") for each in capsysbinary.readouterr()))

    return run
