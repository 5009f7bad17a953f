"""Redis's own modules, as references. They are optional: `REDIS_MODULES` names their folder."""

import os
from pathlib import Path

import pytest

MODULES = ("rejson", "redistimeseries", "redisbloom")


def module_path(name):
    """The library of one of `MODULES`, or None if it is not there."""
    assert name in MODULES, name
    folder = os.environ.get("REDIS_MODULES")
    path = Path(folder or "", f"{name}.so").absolute()
    return path if folder and path.exists() else None


def modules_at_hand():
    return [name for name in MODULES if module_path(name)]


def why_absent(name):
    return f"REDIS_MODULES names no folder with {name}.so"


def loading(*names):
    """A server's arguments, as in `start_server("redis", *loading("rejson"))`.

    It skips the test if a module is not there.
    """
    for name in names:
        if not module_path(name):
            pytest.skip(why_absent(name))
    return [word for name in names for word in ("--loadmodule", module_path(name))]
