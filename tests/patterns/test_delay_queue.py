import time
from concurrent.futures import ThreadPoolExecutor

from russet.patterns import DelayQueue, Job
from tests.patterns import workers
from tests.patterns.targets import count_commands
from tests.support.waiting import eventually


def test_jobs_come_when_due_and_in_order(r, name):
    queue = DelayQueue(r, name)
    queue.put("next week", delay=7 * 86400)
    for number in range(5):
        queue.put(number)
    began = time.time()
    queue.put({"soon": True}, delay=0.05)
    assert [queue.take(30).payload for _ in range(6)] == [0, 1, 2, 3, 4, {"soon": True}]
    assert time.time() - began > 0.045
    assert queue.take(0.01) is None
    assert queue.pending() == 7


def test_each_job_goes_to_one_process(target, r, name, race):
    queue = DelayQueue(r, name)
    for number in range(60):
        queue.put(number)
    race(workers.work_through_queue, target, name)
    assert sorted(map(int, r.lrange(f"{name}:done", 0, -1))) == list(range(60))
    assert not r.exists(f"russet:{{queue:{name}/}}", f"russet:{{queue:{name}/}}:jobs")


def test_job_of_a_dead_worker_is_delivered_again(target, r, name, spawn):
    queue = DelayQueue(r, name)
    id = queue.put("mail")
    spawn(workers.die_with_job, target, name).join(60)
    assert queue.take(30) == Job(id, "mail", attempts=2)


def test_queues_of_one_name_each_keep_their_lease(clocked, clock):
    slow, quick = DelayQueue(clocked, "a", lease=600), DelayQueue(clocked, "a", lease=1)
    slow.put("for the slow", id="a")
    slow.put("for the quick", id="b")
    assert [slow.take(0).id, quick.take(0).id] == ["a", "b"]
    clock.advance(2)
    assert [quick.take(0).id, quick.take(0)] == ["b", None]


def test_only_the_latest_taker_settles_a_job(r, name):
    queue = DelayQueue(r, name)
    queue.put("mail")
    first = queue.take(0)
    assert queue.retry(first)
    second = queue.take(0)
    assert not any([queue.ack(first), queue.retry(first), queue.bury(first)])
    assert queue.ack(second)
    assert queue.pending() == 0


def test_job_is_replaced_or_cancelled_by_its_id(r, name):
    queue = DelayQueue(r, name)
    queue.put("old", id="order:1")
    taken = queue.take(0)
    queue.put("new", id="order:1")
    assert not queue.ack(taken)
    assert queue.take(0) == Job("order:1", "new", attempts=1)
    assert [queue.cancel("order:1"), queue.cancel("order:1"), queue.pending()] == [True, False, 0]


def test_buried_job_is_kept_aside(r, name):
    queue = DelayQueue(r, name, lease=0.001)
    queue.put("poison")
    job = queue.take(0)
    assert queue.bury(job)
    assert (queue.take(0.01), queue.buried()) == (None, [job])
    queue.put(job.payload, id=job.id)
    assert (queue.take(0), queue.buried()) == (job, [])


def test_idle_worker_is_woken_by_a_new_job(target, r, name, monkeypatch):
    monkeypatch.setattr("russet.patterns._caller._LONGEST_BLOCK", 600)
    with target.connect(socket_timeout=None) as other, ThreadPoolExecutor() as pool:
        sent = count_commands(other)
        worker = pool.submit(DelayQueue(other, name, lease=100).take)
        eventually(lambda: "BLPOP" in sent)
        DelayQueue(r, name).put("now")
        assert worker.result(30).payload == "now"
