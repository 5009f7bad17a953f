"""A real application, whose four workers share one path."""

import http.client
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import russet
from tests.support.servers import free_port
from tests.support.waiting import eventually

APPLICATION = """
import russet

store = russet.Redis("data")

def application(environ, start_response):
    body = b"%d %d" % (store.incr("visits"), store.info("server")["process_id"])
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
"""


def visit(port):
    """Give the count and the store's owner, or nothing if the worker died."""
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


def visits_around_a_kill(master, port, threads):
    """Kill the worker that owns the store, or any worker if the master does, amid many visits."""
    answers = [eventually(lambda: visit(port), 60)]
    owner = answers[0][1]
    victim = max(psutil.Process(master.pid).children(), key=lambda worker: worker.pid == owner)
    visits = threads.map(visit, [port] * 60)
    answers += [next(visits) for _ in range(10)]
    victim.kill()
    answers += visits
    eventually(lambda: not victim.is_running())  # It is listed as a child until it is reaped.
    return answers


@pytest.mark.parametrize("flags", [[], ["--preload"]], ids=["plain", "preload"])
def test_no_visit_is_lost_or_counted_twice_while_workers_are_killed(tmp_path, flags):
    (tmp_path / "site_app.py").write_text(APPLICATION)
    port, kills, answers = free_port(), 4, []
    options = ["-w4", f"-b127.0.0.1:{port}", "--no-control-socket", *flags]
    command = [sys.executable, "-m", "gunicorn", *options, "site_app"]
    with subprocess.Popen(command, cwd=tmp_path) as master, ThreadPoolExecutor(4) as threads:
        try:
            for _ in range(kills):
                answers += visits_around_a_kill(master, port, threads)
        finally:
            master.terminate()
    counts = [answer[0] for answer in answers if answer]
    assert len(set(counts)) == len(counts) >= len(answers) - kills
    with russet.Redis(tmp_path / "data") as client:
        assert max(counts) <= int(client.get("visits")) <= len(answers)
