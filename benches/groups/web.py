"""A FastAPI application with four workers, on a shared store and on Redis with its log on."""

import asyncio
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import russet
from benches.harness import Row, Server, at_least
from benches.harness.programs import unpinned
from tests.support.keepers import serving_keeper
from tests.support.servers import free_port

APPLICATION = """
import contextlib, os
import fastapi, russet.asyncio

@contextlib.asynccontextmanager
async def lifespan(app):
    global r
    async with await russet.asyncio.connect(os.environ["TARGET"]) as r:
        await r.incr("workers")
        yield

app = fastapi.FastAPI(lifespan=lifespan)

@app.get("/{user}")
async def page(user: int):
    await r.pipeline().incr(f"limit:{user}").expire(f"limit:{user}", 60).execute()
    session = await r.hgetall(f"session:{user}")
    await r.hset(f"session:{user}", "seen", len(session))
    if not (text := await r.get(f"page:{user % 100}")):
        await r.set(f"page:{user % 100}", text := b"x" * 500, ex=60)
    return fastapi.Response(text)
"""
WORKERS, CONNECTIONS = 4, 32


@contextlib.contextmanager
def application(folder, target):
    """Each request checks a rate limit, reads and writes a session, and reads a cached page."""
    port = free_port()
    options = ["--port", str(port), "--workers", str(WORKERS), "--log-level", "warning"]
    command = [sys.executable, "-m", "uvicorn", *options, "site_app:app"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | {"TARGET": target}) as master:
        try:
            with russet.connect(target) as client:
                deadline = time.monotonic() + 60
                while int(client.get("workers") or 0) < WORKERS:
                    assert time.monotonic() < deadline, "the workers did not start"
                    time.sleep(0.1)
                if "://" not in target:
                    serving_keeper(target, client)
            yield port
        finally:
            master.terminate()


async def load(port, seconds):
    times, ends = [], time.perf_counter() + seconds

    async def visit(user):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (started := time.perf_counter()) < ends:
            writer.write(b"GET /%d HTTP/1.1\r\nHost: site\r\n\r\n" % (user + len(times) % 1000))
            assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
            await reader.readexactly(500)
            times.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*map(visit, range(CONNECTIONS)))
    return {"rate": len(times) / seconds, "p99": sorted(times)[len(times) * 99 // 100] * 1000}


def measure(run):
    with contextlib.ExitStack() as stack:
        stack.enter_context(unpinned())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "site_app.py").write_text(APPLICATION)
        server = stack.enter_context(Server("redis", appendonly="yes"))
        os.sched_setaffinity(server.process.pid, os.sched_getaffinity(0))
        targets = {"russet": str(folder / "data"), "redis": f"redis://127.0.0.1:{server.port}"}
        ports = {name: stack.enter_context(application(folder, to)) for name, to in targets.items()}
        found = run.alternate_many(ports, lambda port: asyncio.run(load(port, run.size(2, 0.5))))
    yield Row("Requests", "requests / s", found["rate"], at_least(1))
    yield Row("The 99th percentile", "ms", found["p99"], lower_is_better=True)
