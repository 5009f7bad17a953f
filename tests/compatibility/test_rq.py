"""An unmodified RQ worker, which forks for each job."""

import pytest
import redis
from rq import Queue, Retry

import russet
from tests.compatibility.applications import rq_jobs
from tests.support.waiting import eventually


def enqueue(client):
    queue = Queue(connection=client)
    first = queue.enqueue(rq_jobs.count_and_give_pid)
    jobs = [
        first,
        queue.enqueue(rq_jobs.count_and_give_pid, depends_on=first),
        queue.enqueue(rq_jobs.succeed_on_attempt, 3, retry=Retry(2)),
        queue.enqueue(rq_jobs.succeed_on_attempt, 2),
        queue.enqueue(rq_jobs.die),
    ]
    return [job.id for job in jobs]


def check_outcomes(client, ids, worker):
    queue = Queue(connection=client)
    # Its exit is not awaited: on any server, RQ may then wait a minute for a thread of its own.
    eventually(lambda: queue.finished_job_registry.count == 3, 120)
    first, dependent, retried, failed, died = map(queue.fetch_job, ids)
    assert len({first.return_value(), dependent.return_value(), worker.pid} - {None}) == 3
    assert client.get("runs") == b"2"
    assert retried.return_value() == 3
    assert "LookupError: not yet" in failed.latest_result().exc_string
    assert set(queue.failed_job_registry.get_job_ids()) == {failed.id, died.id}
    assert queue.count == 0


def test_a_worker_at_a_url_runs_its_jobs(url, start_module):
    with redis.from_url(url) as client:
        ids = enqueue(client)
        worker = start_module("rq.cli", "worker", "--burst", "--url", url)
        check_outcomes(client, ids, worker)


@pytest.mark.parametrize("first_opener", ["worker", "application"])
def test_a_worker_that_is_passed_an_embedded_client_runs_its_jobs(
    tmp_path, start_module, first_opener
):
    directory = tmp_path / "data"
    with russet.Redis(directory) as client:
        ids = enqueue(client)
        if first_opener == "worker":
            client.close()
        worker = start_module(rq_jobs.__name__, directory)
        eventually(directory.with_suffix(".opened").exists, 120)
        check_outcomes(client, ids, worker)


@pytest.mark.parametrize("is_durable", [True, False])
def test_a_worker_that_spawns_runs_a_job_on_an_embedded_client(tmp_path, start_program, is_durable):
    source = """
        import rq.worker
        rq.Worker.unsubscribe = lambda self: None  # On any server, this can take a minute.
        client = russet.Redis(sys.argv[1], db=3)
        job = (queue := rq.Queue(connection=client)).enqueue("math.factorial", 5)
        rq.worker.SpawnWorker([queue], connection=client).work(burst=True, logging_level="ERROR")
        print(job.return_value(refresh=True))
    """
    assert start_program(source, tmp_path if is_durable else ":memory:").line() == "120"
