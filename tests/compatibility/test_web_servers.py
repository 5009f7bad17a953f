"""Real web servers, whose four workers share one path."""

import contextlib
import http.client
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import russet
from tests.support.keepers import keepers_of, kill
from tests.support.servers import free_port
from tests.support.waiting import eventually

APPLICATION = """
import os, russet, russet.asyncio

r = russet.Redis("data")
awaited = russet.asyncio.Redis(store=r.store)

def application(environ, start_response):
    body = b"%d %d %d" % (r.incr("visits"), os.getpid(), r.info("server")["process_id"])
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]

async def asgi(scope, receive, send):
    owner = (await awaited.info("server"))["process_id"]
    body = b"%d %d %d" % (await awaited.incr("visits"), os.getpid(), owner)
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": body})
"""
GUNICORN = "gunicorn -w4 -b127.0.0.1:{port} --no-control-socket site_app"
COMMANDS = {
    "gunicorn": f"{GUNICORN} --max-requests 25",
    "preloaded": f"{GUNICORN} --preload --max-requests 25",
    "gevent": f"{GUNICORN} -k gevent",
    "preloaded gevent": f"{GUNICORN} -k gevent --preload",
    "uvicorn": "uvicorn --workers 4 --port {port} --lifespan off --no-access-log site_app:asgi",
}


def visit(port):
    """Give the count, the worker and the store's owner, or nothing if the worker died."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", "/")
        response = connection.getresponse()
        assert response.status == 200
        return tuple(map(int, response.read().split()))
    except (ConnectionError, http.client.HTTPException):
        return None
    finally:
        connection.close()


@pytest.mark.parametrize("server", COMMANDS)
def test_no_visit_is_lost_or_counted_twice(tmp_path, server):
    (tmp_path / "site_app.py").write_text(APPLICATION)
    port, data, answers = free_port(), tmp_path / "data", []

    def is_kept():
        answers.append(answer := visit(port))
        return answer and answer[2] in [keeper.pid for keeper in keepers_of(data)] and answer

    def kill_worker():
        with contextlib.suppress(psutil.NoSuchProcess):  # It may have served its last request.
            psutil.Process(eventually(is_kept)[1]).kill()

    command = [sys.executable, "-m", *COMMANDS[server].format(port=port).split()]
    with subprocess.Popen(command, cwd=tmp_path) as master, ThreadPoolExecutor(4) as threads:
        try:
            for disturb in (
                kill_worker,
                lambda: kill(psutil.Process(eventually(is_kept)[2])),
                lambda: master.send_signal(signal.SIGHUP),
            ):
                eventually(is_kept, 90)
                visits = threads.map(visit, [port] * 60)
                answers += [next(visits) for _ in range(10)]
                disturb()
                answers += visits
            eventually(is_kept, 90)
        finally:
            master.terminate()
    eventually(lambda: not keepers_of(data))
    counts = [answer[0] for answer in answers if answer]
    assert len(set(counts)) == len(counts) > 160
    with russet.Redis(data) as client:
        assert max(counts) <= int(client.get("visits")) <= len(counts) + 12
