"""More embedded calls, by pytest-benchmark."""

from benches.harness.micro import micro_rows


def measure(run):
    return micro_rows(run, "test_embedded_calls.py")
