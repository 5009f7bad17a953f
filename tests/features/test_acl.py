import hashlib

import pytest

from tests.support.wire import OK, Error, Status

NOAUTH = Error("NOAUTH Authentication required.")
WRONGPASS = Error("WRONGPASS invalid username-password pair or user is disabled.")
NO_KEY = Error("NOPERM No permissions to access a key")


def fields(items):
    return dict(zip(items[::2], items[1::2], strict=True))


@pytest.fixture
def sign_in(client, connect):
    def sign_in(*rules):
        assert client("ACL", "SETUSER", "u", "on", ">secret", *rules) == OK
        other = connect()
        assert other("AUTH", "u", "secret") == OK
        return other

    return sign_in


def test_a_password_is_needed_by_new_connections_and_after_reset(client, connect):
    client("CONFIG", "SET", "requirepass", "secret")
    other = connect()
    assert (client("PING"), other("PING")) == ("PONG", NOAUTH)
    assert other("HELLO", 3).text.startswith("NOAUTH")
    assert other("AUTH", "wrong") == WRONGPASS
    assert (other("AUTH", "secret"), other("PING")) == (OK, "PONG")
    assert (other("RESET"), other("PING")) == ("RESET", NOAUTH)
    client("CONFIG", "SET", "requirepass", "")
    assert other("PING") == "PONG"


def test_a_stranger_may_not_send_large_frames(client, connect):
    client("CONFIG", "SET", "requirepass", "secret")
    other = connect()
    other.write(b"*1\r\n$100000\r\n")
    assert other.read() == Error("ERR Protocol error: unauthenticated bulk length")


def test_an_unrestricted_connection_has_no_gate(client, sign_in):
    other = sign_in("+@all", "~*", "&*")
    assert other.connection.gated_flags == 0
    client("ACL", "SETUSER", "u", "-get")
    assert other("GET", "k").text.startswith("NOPERM User u has no permissions to run the 'get'")
    client("ACL", "SETUSER", "u", "+get")
    assert other.connection.gated_flags == 0


def test_passwords_are_kept_as_hashes(client, sign_in):
    sign_in()
    digest = hashlib.sha256(b"secret").hexdigest().encode()
    assert fields(client("ACL", "GETUSER", "u"))[b"passwords"] == [digest]


def test_one_bad_rule_changes_nothing(client, sign_in):
    sign_in("+get")
    before = client("ACL", "LIST")
    assert isinstance(client("ACL", "SETUSER", "u", "+set", "~*", "+nonsense"), Error)
    assert client("ACL", "LIST") == before


@pytest.mark.parametrize("rule", ["+select|0\nuser x on", "~a b", "&a\r", "(~a) +get)", "~a\0"])
def test_a_rule_that_would_not_survive_a_file_is_refused(client, rule):
    assert client("ACL", "SETUSER", "u", rule).text.endswith("Syntax error")


@pytest.mark.parametrize("command", ["SORT", "SORT_RO"])
@pytest.mark.parametrize("option", ["BY", "GET"])
def test_sort_follows_patterns_only_for_a_user_who_may_read_every_key(
    client, sign_in, command, option
):
    client.pipeline([["RPUSH", "mine", 1], ["SET", "secret1", 1]])
    user, request = sign_in("+@all", "~mine"), [command, "mine", option, "secret*"]
    refusal = f"ERR {option} option of SORT denied due to insufficient ACL permissions."
    assert user(*request) == Error(refusal)
    assert user("EVAL", "return redis.pcall(unpack(ARGV))", 0, *request) == Error(refusal)
    client("ACL", "SETUSER", "u", "%R~*")
    assert user(*request) == [b"1"]


def test_selectors_do_not_add_up(sign_in):
    other = sign_in("(+@all %R~a)", "(+@all %W~b)")
    assert (other("GET", "a"), other("SET", "b", 1)) == (None, OK)
    assert other("COPY", "a", "b") == other("SET", "b", 1, "GET") == NO_KEY


def test_exec_checks_each_command_again(client, sign_in):
    other = sign_in("+@all", "~*", "&*")
    other.pipeline([["MULTI"], ["SET", "a", 1], ["INCR", "a"]])
    client("ACL", "SETUSER", "u", "-incr")
    done, refused = other("EXEC")
    assert done == OK
    assert refused.text.startswith("NOPERM ACLs rules changed")
    assert fields(client("ACL", "LOG")[0])[b"context"] == b"multi"


def test_a_user_that_removes_itself_does_no_more_in_that_transaction(client, sign_in):
    other = sign_in("+@all", "~*", "&*")
    other.pipeline([["MULTI"], ["ACL", "DELUSER", "u"], ["SET", "a", 1], ["EXEC"]])
    assert other.connection.closing
    assert client("GET", "a") is None


def test_a_script_has_its_callers_permissions(client, sign_in):
    other = sign_in("+@all", "~a")
    assert other("EVAL", "return redis.acl_check_cmd('get', 'b')", 0) is None
    assert client("ACL", "LOG") == []
    assert other("EVAL", "return redis.call('set', 'a', 1)", 0) == OK
    assert "ACL failure in script" in other("EVAL", "return redis.call('get', 'b')", 0).text
    entry = fields(client("ACL", "LOG")[0])
    assert (entry[b"context"], entry[b"object"], entry[b"username"]) == (b"lua", b"b", b"u")


def test_a_subscriber_is_closed_when_it_loses_its_channel(client, sign_in):
    other = sign_in("+@all", "&news.*")
    other("SUBSCRIBE", "news.uk")
    client("ACL", "SETUSER", "u", "resetchannels", "&news.uk")
    assert not other.connection.closing
    client("ACL", "SETUSER", "u", "resetchannels")
    assert other.connection.closing


def test_the_log_merges_repeats_and_holds_no_password(client, clock):
    for pause in (0, 1, 61):
        clock.advance(pause)
        client("AUTH", "u", "secret")
    assert [fields(entry)[b"count"] for entry in client("ACL", "LOG")] == [1, 2]
    assert "secret" not in str(client("ACL", "LOG"))


def test_an_acl_file_loads_as_saved_and_a_bad_one_changes_nothing(start_server, tmp_path):
    file = tmp_path / "users.acl"
    file.write_bytes(
        b"\xef\xbb\xbfuser a on >secret ~a* +get\r\n\r\n# b\r\n\tUSER b ( +set ~b )\r\n"
    )
    with start_server(aclfile=str(file), requirepass="master").client() as client:
        assert client("PING") == NOAUTH
        client("AUTH", "master")
        users = client("ACL", "LIST")
        assert client("ACL", "DRYRUN", "b", "SET", "b", 1) == Status("OK")
        assert client("ACL", "SAVE") == client("ACL", "LOAD") == OK
        assert file.read_bytes().splitlines() == users == client("ACL", "LIST")
        file.write_bytes(b"user c on\nuser d on secret\n")
        error = client("ACL", "LOAD").text
        assert "users.acl:2: Error in rule 2 of 'd'" in error
        assert "secret" not in error
        file.write_bytes("user\xa0c\xa0>secret\n".encode())
        assert "after 'user', not a no-break space. No user" in client("ACL", "LOAD").text
        assert client("ACL", "LIST") == users


def test_users_of_redis_conf_survive_a_rewrite(start_server, tmp_path):
    file = tmp_path / "redis.conf"
    file.write_text("user a on >secret ~a* +get (+set ~b)\n")
    with start_server("russet", str(file)).client() as client:
        client("ACL", "SETUSER", "b", "on", "nopass", '~"\\')
        users = client("ACL", "LIST")
        assert len(users) == 3
        assert client("CONFIG", "REWRITE") == OK
    assert "secret" not in file.read_text()
    with start_server("russet", str(file)).client() as client:
        assert client("ACL", "LIST") == users
