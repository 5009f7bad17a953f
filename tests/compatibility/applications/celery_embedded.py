"""The Celery application with a store of its own, which its worker opens before it forks."""

import os

import russet
from tests.compatibility.applications.celery_tasks import app

store = russet.Store(os.environ["STORE_DIRECTORY"])
app.conf.broker_url = app.conf.result_backend = f"redis+socket://{store.socket_path}"
client = russet.Redis(store=store)


@app.task
def count():
    return client.incr("count")
