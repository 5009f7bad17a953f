"""An unmodified Celery worker, with russet as its broker and its result store."""

import contextlib
import gc
from pathlib import Path

import pytest
from celery import Celery, chord

import russet
from tests.support.keepers import serving_keeper
from tests.support.waiting import eventually

APPLICATIONS = "tests.compatibility.applications"
TASKS = f"{APPLICATIONS}.celery_tasks"
WORKER = ["worker", "--concurrency", 2, "--without-mingle", "--hostname", "one@here"]
PATIENCE = 120


def test_a_worker_at_a_url_runs_tasks_retries_and_a_chord(url, start_module):
    url = url.replace("unix://", "redis+socket://")
    start_module("celery", "--app", TASKS, "--broker", url, "--result-backend", url, *WORKER)
    with application(url) as app:
        check_tasks(app)


def test_a_worker_that_owns_the_store_runs_them_too(tmp_path, monkeypatch, start_module):
    with russet.Store(tmp_path) as store:
        socket_path = Path(store.socket_path)
    monkeypatch.setenv("STORE_DIRECTORY", str(tmp_path))
    start_module("celery", "--app", f"{APPLICATIONS}.celery_embedded", *WORKER)
    eventually(socket_path.exists, PATIENCE)
    with application(f"redis+socket://{socket_path}") as app:
        check_tasks(app)


def test_the_tasks_of_a_prefork_worker_share_its_store(tmp_path, monkeypatch, start_module):
    monkeypatch.setenv("STORE_DIRECTORY", str(tmp_path))
    options = *WORKER, "--max-tasks-per-child", 10
    with (
        russet.Redis(tmp_path) as client,
        application(client.store.url.replace("unix", "redis+socket", 1)) as app,
    ):
        start_module("celery", "--app", f"{APPLICATIONS}.celery_embedded", *options)
        results = [app.send_task(f"{APPLICATIONS}.celery_embedded.count") for _ in range(40)]
        assert sorted(result.get(PATIENCE) for result in results) == list(range(1, 41))
        assert serving_keeper(tmp_path, client)
        del results


@contextlib.contextmanager
def application(url):
    with Celery(broker=url, backend=url, set_as_current=False) as app:
        yield app
        # A result unsubscribes when it is collected, and retries at length if the server is gone.
        gc.collect()
        app.backend.result_consumer.stop()


def check_tasks(app):
    def task(name, *arguments):
        return app.signature(f"{TASKS}.{name}", arguments)

    assert task("square", 7).apply_async(priority=6).get(PATIENCE) == 49
    assert (task("square", 2) | task("square") | task("square"))().get(PATIENCE) == 256

    assert task("succeed_on_attempt", 3).delay().get(PATIENCE) == 2
    with pytest.raises(LookupError, match="not yet"):
        task("succeed_on_attempt", 4).delay().get(PATIENCE)

    squares = chord([task("square", number) for number in range(20)], app=app)
    assert squares(task("total")).get(PATIENCE) == 2470

    assert app.control.ping(timeout=PATIENCE, limit=1) == [{"one@here": {"ok": "pong"}}]
    assert 0 < app.backend.client.ttl(app.backend.client.keys("celery-task-meta-*")[0]) <= 86400
