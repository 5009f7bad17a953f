"""The resident memory that connections and one large value cost, beside Redis.

Run as `python -m benches.server_memory`, on Linux. It fails if russet is over a limit.
"""

import contextlib
import re
import resource
import sys
import tempfile
from pathlib import Path

from tests.support.servers import ServerProcess

CONNECTIONS = 2000
VALUE_SIZE = 100 << 20


def kilobytes(server, field):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1])


def kilobytes_a_connection(server):
    before = kilobytes(server, "VmRSS")
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(server.client()) for _ in range(CONNECTIONS)]
        for _ in range(5):
            for client in clients:
                client.send("SET", "key", b"v" * 100)
            assert all(client.read() == "OK" for client in clients)
        return (kilobytes(server, "VmRSS") - before) / CONNECTIONS


def peak_megabytes_for_a_large_value(server):
    value = b"v" * VALUE_SIZE
    with server.client() as client:
        client("SET", "key", value)
        assert client("GET", "key") == value
    return kilobytes(server, "VmHWM") / 1024


LIMITS = {kilobytes_a_connection: 10, peak_megabytes_for_a_large_value: 500}


def main():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 2 * CONNECTIONS), hard))
    is_over = False
    for measure, limit in LIMITS.items():
        figures = {}
        for kind in ("russet", "redis"):
            with tempfile.TemporaryDirectory() as top, ServerProcess(kind, f"{top}/data") as server:
                figures[kind] = round(measure(server), 1)
        print(f"{measure.__name__.replace('_', ' ')}: {figures}, limit {limit}")
        is_over |= figures["russet"] > limit
    sys.exit(is_over)


if __name__ == "__main__":
    main()
