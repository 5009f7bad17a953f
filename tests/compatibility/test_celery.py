"""An unmodified Celery worker, with russet as its broker and its result store."""

import pytest
from celery import Celery, chord

TASKS = "tests.compatibility.applications.celery_tasks"
PATIENCE = 120


@pytest.fixture
def app(url, start_module):
    url = url.replace("unix://", "redis+socket://")
    start_module(
        *("celery", "--app", TASKS, "--broker", url, "--result-backend", url, "worker"),
        *("--pool", "prefork", "--concurrency", 2, "--without-mingle", "--hostname", "one@here"),
    )
    with Celery(broker=url, backend=url, set_as_current=False) as app:
        yield app
        app.backend.result_consumer.stop()


def test_a_worker_runs_tasks_retries_and_a_chord(app):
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
