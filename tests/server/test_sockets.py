"""What happens to bytes between a socket and the commands."""

import socket
import struct
import subprocess

import pytest

from tests.support.servers import peer_program
from tests.support.waiting import eventually
from tests.support.wire import NULL_ARRAY, OK, Error, info_fields, rest_of, to_request

MALFORMED = [
    b"*x\r\n",
    b"*3000000000\r\n",
    b"*1\r\n:1\r\n",
    b"*1\r\n\xff\r\n",
    b"*1\r\n$-1\r\n",
    b"*1\r\n$01\r\n",
    b"*1\r\n$536870913\r\n",
    b'SET "a"b c\r\n',
    b"x" * 65537,
    b"*" + b"1" * 65536,
]


def test_a_request_may_arrive_a_byte_at_a_time(server):
    client = server.client()
    requests = to_request(["SET", "key", "a\r\nb" * 30]) + b"\r\n*0\r\nGET 'key'\n"
    for sent, byte in enumerate(requests, 1):
        client.write(bytes([byte]))
        eventually(lambda sent=sent: server.engine.totals()["total_net_input_bytes"] == sent)
    assert [client.read(), client.read()] == [OK, b"a\r\nb" * 30]


def test_a_million_requests_may_be_written_before_any_reply_is_read(start_server):
    with start_server().client() as client:
        client.socket.settimeout(150)
        client.write(b"SET k v\r\n" * 1_000_000)
        assert client.stream.read(5_000_000) == b"+OK\r\n" * 1_000_000
        assert client("PING") == "PONG"


@pytest.mark.parametrize("frame", MALFORMED, ids=lambda frame: repr(frame[:16]))
def test_a_malformed_frame_is_refused_as_redis_refuses_it(server, reference, frame):
    bystander, client = server.client(), server.client()
    for each in (client, reference):
        assert each("PING") == "PONG"
        each.write(frame)
    answer = rest_of(client)
    assert answer.startswith(b"-ERR Protocol error: ")
    assert answer == rest_of(reference)
    assert bystander("PING") == "PONG"


def test_a_length_line_that_never_ends_is_refused(server):
    client = server.client()
    client.write(b"PING\r\n*1\r\n$" + b"1" * 65536)
    assert rest_of(client) == b"+PONG\r\n-ERR Protocol error: too big bulk count string\r\n"


def test_sizes_that_are_only_announced_take_no_memory(start_server):
    process = start_server()
    clients = [process.client() for _ in range(20)]
    with process.client() as observer:
        before = int(info_fields(observer)["used_memory_rss"])
        for client in clients:
            client.write(b"PING\r\n*2000000000\r\n$500000000\r\nx")
            assert client.read() == "PONG"
        assert int(info_fields(observer)["used_memory_rss"]) - before < 20 << 20
    for client in clients:
        client.close()


def test_a_client_that_has_finished_writing_still_gets_every_reply(server):
    client, value = server.client(), b"v" * 1_000_000
    client.write(to_request(["SET", "k", value]) + b"GET k\r\n" * 20 + b"PING\r\n" * 5000 + b"*2")
    client.socket.shutdown(socket.SHUT_WR)
    expected = b"+OK\r\n" + b"$1000000\r\n%s\r\n" % value * 20 + b"+PONG\r\n" * 5000
    assert rest_of(client) == expected
    eventually(lambda: not server.engine.connections)


def test_a_client_that_resets_its_connection_is_forgotten(server):
    client = server.client()
    assert client("SET", "k", b"v" * 1_000_000) == OK
    client.write(b"GET k\r\n" * 50)
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()
    eventually(lambda: not server.engine.connections)


def test_nothing_runs_after_quit(server):
    client = server.client()
    client.write(b"PING\r\nQUIT\r\nSET k v\r\n")
    assert rest_of(client) == b"+PONG\r\n+OK\r\n"
    assert server.client()("EXISTS", "k") == 0


def test_a_blocked_client_that_leaves_takes_nothing(server):
    waiter, other = server.client(), server.client()
    waiter.send("BLPOP", "queue", 0)
    eventually(lambda: info_fields(other)["blocked_clients"] == "1")
    with server.engine.lock:
        waiter.close()
        other.send("RPUSH", "queue", "job")
    assert other.read() == 1
    assert other("LLEN", "queue") == 1


def test_requests_behind_a_wait_run_when_it_times_out(server):
    replies = server.client().pipeline([("BLPOP", "queue", 0.01), ("PING",)])
    assert replies[1] == "PONG"


def test_a_reply_waits_until_its_write_is_acknowledged(server):
    engine, writer, reader = server.engine, server.client(), server.client()
    with engine.lock:
        engine.set_effect_sink(lambda effects: None, True)
        engine.acknowledged_offset = engine.keyspace.effect_offset
    writer.send("SET", "k", "v")
    writer.socket.shutdown(socket.SHUT_WR)
    eventually(lambda: reader("GET", "k") == b"v")
    writer.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        writer.socket.recv(1)
    writer.socket.settimeout(30)
    with engine.lock:
        engine.acknowledged_offset = engine.keyspace.effect_offset
    assert rest_of(writer) == b"+OK\r\n"


@pytest.mark.parametrize("start", [b"POST / HTTP/1.1", b"GET /key\r\nHost: localhost"])
def test_a_request_that_looks_like_http_ends_its_connection(server, start):
    client = server.client()
    client.write(start + b"\r\n\r\nSET k v\r\n")
    assert b"OK" not in rest_of(client)
    assert server.client()("EXISTS", "k") == 0


def test_a_busy_script_can_be_killed_from_a_new_connection(serve):
    server = serve(busy_reply_threshold=1)
    runner = server.client()
    assert runner("PING") == "PONG"
    runner.send("EVAL", "for i = 1, 1e10 do end", 0)
    eventually(lambda: isinstance(server.client()("GET", "k"), Error))
    assert server.client()("SCRIPT", "KILL") == OK
    assert "killed" in runner.read().text


def test_timers_and_new_clients_are_served_while_requests_come_briskly(start_server):
    server = start_server()
    load = [peer_program("redis-benchmark"), "-p", str(server.port), "-t", "get", "-l", "-q"]
    with subprocess.Popen(load, stdout=subprocess.DEVNULL) as benchmark:
        try:
            with server.client() as client:
                eventually(lambda: int(info_fields(client, "stats")["keyspace_misses"]) > 2000)
            for _ in range(5):
                with server.client() as client:
                    assert client("BLPOP", "absent", 0.01) == NULL_ARRAY
            assert server.stop() == 0
        finally:
            benchmark.kill()
