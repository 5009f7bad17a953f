"""Rust structures beside plain Python ones, by pytest-benchmark."""

from benches.harness.micro import micro_rows


def measure(run):
    return micro_rows(run, "test_structures.py")
