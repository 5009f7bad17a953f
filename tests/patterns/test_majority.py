import signal
import time

import pytest

from russet.patterns import Lock, LockLostError, MajorityLock
from tests.patterns import workers
from tests.patterns.targets import Target, count_commands
from tests.support.waiting import eventually

KEY = "russet:{lock:job/}"


@pytest.fixture
def servers(start_server):
    return [start_server("redis") for _ in range(3)]


@pytest.fixture
def clients(servers):
    return [Target(server.kind, server.port).connect() for server in servers]


def test_processes_lose_no_update_while_a_server_is_down(target, r, servers, name, race):
    servers[1].kill()
    others = [Target(server.kind, server.port) for server in servers[:2]]
    race(workers.add_under_majority, [target, *others], name, 5)
    tokens = [int(token) for token in r.lrange(f"{name}:tokens", 0, -1)]
    assert r.get(f"{name}:count") == b"20"
    assert tokens == sorted(set(tokens))


def test_attempt_without_a_majority_cleans_up(servers, clients):
    servers[2].kill()
    with Lock(clients[1], "job"):
        assert not MajorityLock(clients, "job", lease=3).acquire(blocking=False)
        eventually(lambda: [client.exists(KEY) for client in clients[:2]] == [0, 1])


def test_hung_server_is_passed_over_and_cleaned_up_later(servers, clients):
    with MajorityLock(clients, "job"):
        pass
    clients[0].delete(f"{KEY}:token")
    servers[0].process.send_signal(signal.SIGSTOP)
    with MajorityLock(clients, "job", lease=600) as lock, lock:
        assert not lock.lost
    servers[0].process.send_signal(signal.SIGCONT)
    eventually(lambda: clients[0].exists(f"{KEY}:token") and not clients[0].exists(KEY))


def test_server_that_stays_silent_is_no_longer_asked(servers, clients, monkeypatch):
    monkeypatch.setattr("russet.patterns._majority._PATIENCE", 0.001)
    clients[0] = Target("redis", servers[0].port).connect(socket_timeout=None)
    servers[0].process.send_signal(signal.SIGSTOP)
    sent = count_commands(clients[0])
    for _ in range(10):
        with MajorityLock(clients, "job"):
            pass
    assert len(sent) <= 3


def test_time_spent_acquiring_counts_against_the_lease(clients, monkeypatch):
    monotonic, send, lag = time.monotonic, clients[0].execute_command, []

    def slowly(*words, **options):
        lag.append(True)
        return send(*words, **options)

    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 99.5 * bool(lag))
    monkeypatch.setattr(clients[0], "execute_command", slowly)
    assert not MajorityLock(clients, "job", lease=100).acquire(blocking=False)
    eventually(lambda: not any(client.exists(KEY) for client in clients))


def test_tokens_rise_though_clocks_differ(clients):
    clients[0].set(f"{KEY}:token", 4 * 10**15)
    clients[2].set(KEY, "a rival")
    with MajorityLock(clients, "job") as first:
        assert first.token > 4 * 10**15
    clients[2].delete(KEY)
    with MajorityLock(clients[1:], "job") as second:
        assert second.token > first.token


def test_renewal_spreads_to_a_free_server_so_another_may_fail(servers, clients):
    clients[0].set(KEY, "a rival")
    with MajorityLock(clients, "job") as lock:
        clients[0].delete(KEY)
        eventually(lambda: lock.extend() or clients[0].exists(KEY))
        servers[1].kill()
        lock.extend()
    assert not clients[0].exists(KEY)


def test_holder_is_told_when_most_servers_have_forgotten_it(clients):
    lock = MajorityLock(clients, "job")
    lock.acquire()
    for client in clients[:2]:
        client.delete(KEY)
    with pytest.raises(LockLostError):
        lock.extend()
    with pytest.raises(LockLostError):
        lock.release()


def test_one_server_cannot_vote_twice(clients):
    with pytest.raises(ValueError, match="one client for each server"):
        MajorityLock([clients[0], clients[0], clients[1]], "job")
