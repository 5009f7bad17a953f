"""What the groups share: pinned servers, load, alternating rounds and rows of figures."""

from benches.harness.load import generate_load, speed_under_load
from benches.harness.rows import Row, at_least, at_most
from benches.harness.run import Run
from benches.harness.servers import (
    SERVERS,
    Server,
    beside_module,
    cpu_seconds,
    resident_bytes,
    running,
)

__all__ = [
    "SERVERS",
    "Row",
    "Run",
    "Server",
    "at_least",
    "at_most",
    "beside_module",
    "cpu_seconds",
    "generate_load",
    "resident_bytes",
    "running",
    "speed_under_load",
]
