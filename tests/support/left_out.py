"""Tests that need a program which is not installed, and the line that sums them up."""

import os
import re

import pytest

_REASON = re.compile(r"(\S+) is missing; `(.+)` installs it")


def missing(name, remedy):
    reason = f"{name} is missing; `{remedy}` installs it"
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def summary(reasons):
    """One line for the reasons of all skipped tests, or None if no program was missing."""
    found = [match.groups() for match in map(_REASON.search, reasons) if match]
    if not found:
        return None
    names, remedies = (sorted(set(column)) for column in zip(*found, strict=True))
    commands = " and ".join(f"`{each}`" for each in remedies)
    needs = " (make needs micromamba, mamba or conda)" if "`make " in commands else ""
    return f"Left out {len(found)} tests for want of {', '.join(names)}. Run {commands}{needs}."
