"""A guest's replies are in the log only for its writes, and only until it has them."""

import base64
import contextlib

import pytest
import redis

import russet
from tests.support.waiting import eventually

LONG = b"x" * 3_000_000
"""More than a socket takes, so that the rest waits in the owner."""


@pytest.fixture
def owner(tmp_path, start_owner):
    return start_owner(tmp_path, keeper=False)


@pytest.fixture
def guest(tmp_path, owner):
    with russet.Redis(tmp_path) as guest:
        yield guest


@pytest.fixture
def admin(tmp_path, owner):
    with russet.Redis(tmp_path) as admin:
        yield admin


def replies_in_log(directory):
    lines = b"".join(path.read_bytes() for path in directory.glob("appendonlydir/*")).split(b"\r\n")
    receipts = [line.split() for line in lines if line.startswith(b"#RCPT")]
    return b"".join(base64.b64decode(words[5]) for words in receipts if len(words) > 2)


def rewrite(client):
    client.bgrewriteaof()
    eventually(lambda: not client.info()["aof_rewrite_in_progress"])


@contextlib.contextmanager
def unread(client, *requests):
    """A connection that has sent requests, and has read no reply."""
    connection = client.connection_pool.get_connection()
    connection.send_packed_command(connection.pack_commands(requests))
    yield connection
    client.connection_pool.release(connection)


def test_reads_are_not_written_down(tmp_path, guest):
    guest.set("page", "text")
    assert guest.pipeline(transaction=False).get("page").incr("hits").execute() == [b"text", 1]
    assert guest.pipeline().get("page").lpop("nothing").execute() == [b"text", None]
    assert replies_in_log(tmp_path) == b"+OK\r\n:1\r\n"


def test_a_script_has_a_receipt_only_if_the_log_has_one_of_its_writes(tmp_path, guest):
    source = "redis.set_repl(redis['REPL_' .. ARGV[1]]) redis.call('incr', 'n') return ARGV[1]"
    for target in (b"NONE", b"REPLICA", b"AOF"):
        assert guest.eval(source, 0, target) == target
    assert replies_in_log(tmp_path) == b"$3\r\nAOF\r\n"


@pytest.mark.parametrize("owner_dies", [False, True])
def test_a_rewrite_drops_the_reply_that_a_guest_has(tmp_path, owner, guest, admin, owner_dies):
    guest.set("token", "SECRET")
    assert guest.getdel("token") == b"SECRET"
    assert b"SECRET" in replies_in_log(tmp_path)
    if owner_dies:
        owner.crash()
    eventually(lambda: rewrite(admin) or not replies_in_log(tmp_path))


@pytest.mark.parametrize("transaction", [False, True])
@pytest.mark.parametrize("rewrites", [False, True])
def test_a_write_whose_reply_was_cut_off_is_answered_and_not_repeated(
    owner, guest, admin, transaction, rewrites
):
    guest.rpush("l", LONG, "y")
    requests = [("LPOP", "l"), ("INCR", "n")]
    with unread(guest, *([("MULTI",), *requests, ("EXEC",)] if transaction else requests)) as link:
        eventually(lambda: admin.get("n"))
        if rewrites:
            rewrite(admin)
        owner.crash()
        expected = [b"OK", b"QUEUED", b"QUEUED", [LONG, 1]] if transaction else [LONG, 1]
        assert [link.read_response() for _ in expected] == expected
    assert (guest.get("n"), guest.llen("l")) == (b"1", 1)


def test_a_read_that_is_sent_again_never_sees_a_later_write_of_its_pipeline(owner, guest, admin):
    guest.set("k", LONG)
    with unread(guest, ("GET", "k"), ("SET", "k", "new")) as link:
        eventually(lambda: any(int(client["omem"]) for client in admin.client_list()))
        assert admin.strlen("k") == len(LONG)
        owner.crash()
        assert [link.read_response(), link.read_response()] == [LONG, b"OK"]
    assert guest.get("k") == b"new"


def test_a_reply_that_is_still_owed_does_not_set_off_rewrite_after_rewrite(owner, guest, admin):
    guest.rpush("l", LONG)
    with unread(guest, ("LPOP", "l")) as link:
        eventually(lambda: not admin.exists("l"))
        rewrite(admin)
        admin.config_set("auto-aof-rewrite-min-size", "1mb")
        admin.config_set("hz", 500)
        assert admin.blpop("nothing", 0.2) is None
        assert admin.info()["aof_rewrites"] == 1
        assert link.read_response() == LONG


def test_a_client_on_a_port_gets_no_session(tmp_path):
    with russet.Store(tmp_path) as store, redis.Redis.from_url(store.serve()) as client:
        for words in (["RESUME", "1.a", ""], ["END-SESSION", "1.a"]):
            with pytest.raises(redis.ResponseError, match="share an embedded store"):
                client.execute_command("CLIENT", *words)
