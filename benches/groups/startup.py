"""The start of a server and of a store, and a server's cost while idle."""

import os
import subprocess
import sys
import tempfile
import time

from benches.harness import SERVERS, Row, Server, at_most

UNITS = {"Start to first reply": "ms", "Idle RSS": "MB", "Idle CPU": "ms a second"}
COMPILE = "import compileall, russet; compileall.compile_dir(russet.__path__[0], quiet=1)"
FIRST_CALL = "import russet; russet.Redis().set('key', 'value')"


def until_first_reply(server, environment):
    """It asks far more often than the harness does."""
    started = time.perf_counter()
    server.launch(env=environment)
    while not server._answers():
        assert time.perf_counter() < started + 60, server.log()
        time.sleep(0.0005)
    return 1000 * (time.perf_counter() - started)


def figures(kind, environment):
    server = Server(kind)
    try:
        start = until_first_reply(server, environment)
        time.sleep(0.3)  # What follows the start is not idleness.
        before = server.cpu_seconds()
        time.sleep(1)
        idle = 1000 * (server.cpu_seconds() - before)
        return dict(zip(UNITS, [start, server.resident_bytes() / 2**20, idle], strict=True))
    finally:
        server.__exit__()


def run_python(code, environment):
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    return 1000 * (time.perf_counter() - started)


def measure(run):
    with tempfile.TemporaryDirectory(prefix="russet-bench-") as cache:
        # An installed package has its bytecode. The first run of each program writes the rest here.
        environment = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        run_python(COMPILE, environment)
        figures("russet", environment)
        run_python(FIRST_CALL, environment)
        yield from rows(run, environment)


def rows(run, environment):
    found = run.alternate_many(SERVERS, lambda kind: figures(kind, environment))
    for name, samples in found.items():
        yield Row(name, UNITS[name], samples, lower_is_better=True)
    yield Row("Idle RSS, alone", "MB", {"russet": found["Idle RSS"]["russet"]}, at_most(25), True)

    starts = {
        "russet": lambda: figures("russet", environment)["Start to first reply"],
        "python": lambda: run_python("import asyncio", environment),
    }
    samples = run.alternate(starts, lambda start: start())
    yield Row("First reply, to `import asyncio`", "ms", samples, at_most(2), True)

    programs = {"russet": FIRST_CALL, "python": "import redis"}
    samples = run.alternate(programs, lambda code: run_python(code, environment))
    yield Row("`import russet` and a call, to `import redis`", "ms", samples, at_most(1.3), True)
