import io
import json
import subprocess
import sys

import pytest
import trustme

import russet
from russet.cli.main import main
from russet.cli.shell import manual
from tests.cli.terminal import RUSSET, Terminal
from tests.support.clusters import ask, form_cluster, start_node
from tests.support.servers import free_port, peer_program
from tests.support.waiting import eventually

SCRIPT = """\
set k "two words\\n\\x00"
get k
get missing
incr k
rpush l a b c d e f g h i j
lrange l 0 -1
lrange missing 0 -1
hset h a 1
hgetall h
hgetall missing
sadd s 1 2
smembers s
zadd z 1.5 a
zrange z 0 -1 withscores
xadd x 1-1 f v
xrange x - +
xread streams x 0
multi
incr n
type n
exec
select 2
dbsize
info cluster
eval "redis.setresp(3) return {true, {map = {a = {1, 2}}}, {ok = 'fine'}, {err = 'E x'}}" 0
nonsense
flushall
"""


@pytest.fixture
def cli(monkeypatch, capsysbinary):
    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ending:
            main(["cli", *map(str, words)])
        output, run.errors = capsysbinary.readouterr()
        return ending.value.code, output

    return run


@pytest.fixture
def local(cli, russet_store):
    return lambda *words, **options: cli("-s", russet_store.socket_path, *words, **options)


@pytest.mark.parametrize("flags", ["", "-3", "--no-raw", "--no-raw -3", "--json", "--json -2"])
@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_it_prints_what_redis_cli_prints(cli, start_server, kind, flags):
    words, script = ["-p", str(start_server(kind).port), *flags.split()], SCRIPT.encode()
    expected = subprocess.check_output([peer_program("redis-cli"), *words], input=script)
    assert cli(*words, stdin=script) == (1, expected)


def test_an_error_or_a_failed_connection_gives_a_status(cli, local):
    assert local("set", "k", "-1") == (0, b"OK\n")
    assert local("lpop", "k")[0] == 1
    assert cli("-p", port := free_port(), "ping") == (1, b"")
    assert cli.errors == b"Could not connect to 127.0.0.1:%d: Connection refused\n" % port


def test_the_last_argument_comes_from_input_and_a_command_repeats(local):
    local("-x", "set", "k", stdin=b"\x1b\xff\n")
    assert local("get", "k") == (0, b"\x1b\xff\n\n")
    assert local("-n", 3, "-r", 3, "-i", 0.001, "incr", "k") == (0, b"1\n2\n3\n")


def test_json_is_valid_whatever_the_bytes(local, russet_redis):
    russet_redis.rpush("l", "你好\x07\x9b\u2028\\", b"\xff")
    assert json.loads(local("--json", "lrange", "l", 0, -1)[1]) == ["你好\x07\x9b\u2028\\", "\\xff"]


def test_passwords_come_from_a_flag_a_url_or_the_environment(cli, monkeypatch):
    with russet.Store(requirepass="p@ss") as store:
        port = store.serve().rpartition(":")[2]
        assert cli("-p", port, "-a", "p@ss", "-n", 2, "incr", "n") == (0, b"1\n")
        assert cli("-u", f"redis://default:p%40ss@127.0.0.1:{port}/2", "incr", "n") == (0, b"2\n")
        assert cli("-p", port, "-a", "wrong", "ping") == (1, b"")
        assert b"WRONGPASS" in cli.errors
        monkeypatch.setenv("REDISCLI_AUTH", "p@ss")
        assert cli("-p", port, "ping") == (0, b"PONG\n")


def test_tls_checks_the_server(cli, tmp_path):
    authority, pem, ca, port = trustme.CA(), tmp_path / "a.pem", tmp_path / "ca.pem", free_port()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    with russet.Store(tls_port=port, tls_cert_file=pem, tls_key_file=pem, tls_ca_cert_file=ca):
        assert cli("-p", port, "--tls", "--cacert", ca, "--cert", pem, "ping") == (0, b"PONG\n")
        assert cli("-p", port, "--tls", "--cert", pem, "ping") == (1, b"")
        assert b"certificate verify failed" in cli.errors


def test_pipe_counts_replies_and_scan_lists_keys(local):
    requests = b"".join(b"*3\r\n$3\r\nSET\r\n$6\r\nk%05d\r\n$1\r\nv\r\n" % n for n in range(20000))
    status, output = local("--pipe", stdin=requests + b"LPOP k00000")
    assert (status, output.splitlines()[-1]) == (1, b"errors: 1, replies: 20001")
    found = local("--scan", "--pattern", "k1999?")[1].split()
    assert sorted(found) == [b"k1999%d" % n for n in range(10)]


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_files_are_read_as_editors_save_them(local, tmp_path, start, end):
    (script := tmp_path / "a.lua").write_text(f"{start}#!lua{end}return {{KEYS, #ARGV}}{end}")
    assert local("--eval", script, "a", "b", ",", "c") == (0, b"a\nb\n1\n")
    assert local(stdin=f"{start}INCR n{end}{end}  incr\tn{end}".encode()) == (0, b"1\n2\n")


@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_batches_work_on_a_peer(cli, start_server, tmp_path, kind):
    port = start_server(kind).port
    status, output = cli("-p", port, "--pipe", stdin=b"SET a 1\r\nSET b 2\r\n")
    assert (status, output.splitlines()[-1]) == (0, b"errors: 0, replies: 2")
    assert cli("-p", port, "--scan", "--pattern", "a*") == (0, b"a\n")
    (script := tmp_path / "a.lua").write_text("return redis.call('get', KEYS[1]) .. ARGV[1]")
    assert cli("-p", port, "--eval", script, "b", ",", "c") == (0, b"2c\n")


@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_redirections_are_followed(cli, start_server, kind):
    nodes = [start_node(start_server, kind) for _ in range(2)]
    form_cluster(nodes)
    script = b"incr a\nincr b\nincr a\n"
    assert cli("-p", nodes[0].port, "-c", stdin=script) == (0, b"1\n1\n2\n")
    assert [ask(node, "DBSIZE") for node in nodes] == [1, 1]
    assert b"MOVED" in cli("-p", nodes[0].port, stdin=script)[1]


def test_a_store_opens_with_and_without_its_application(cli, tmp_path, start_owner):
    assert cli("--store", tmp_path / "typo", "ping") == (1, b"")
    assert not list(tmp_path.iterdir())
    owner = start_owner(tmp_path, maxmemory="1gb")
    assert cli("--store", tmp_path, "incr", "n") == (0, b"1\n")
    owner.crash()
    assert cli("-s", tmp_path, "incr", "n") == (0, b"2\n")


def test_a_reader_that_leaves_ends_it_quietly(russet_store):
    command = [*RUSSET, "cli", "-s", russet_store.socket_path, "-r", "-1", "ping"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as program:
        assert program.stdout.readline() == b"PONG\n"
        program.stdout.close()
        assert program.stderr.read() == b""


@pytest.mark.parametrize(
    "line",
    [
        "auth x",
        "AUHT x",
        'auth "x',
        "hello 3 AUTH u x",
        "acl setuser u >x",
        "acl setusr u >x",
        "config set requirepass x",
        "config set requirepas x",
        "config set hz 1 masterauth x",
        "migrate h 1 k 0 1 auth x",
        "sentinel set m auth-pass x",
    ],
)
def test_a_line_with_a_password_is_known(line):
    assert manual.may_hold_a_password(line)
    assert not manual.may_hold_a_password("get author")


def test_the_hint_is_what_is_left_to_type():
    assert manual.hint(["getrange", "k"]) == "start end"
    assert manual.hint(["config", "get"]).startswith("p")
    assert "EX" in manual.hint(["set", "k", "v", "nx"])
    assert "NX" not in manual.hint(["set", "k", "v", "nx"])
    assert manual.hint(["nonsense"]) == manual.hint([]) == ""


def test_the_shell_in_a_terminal(russet_store, russet_redis, tmp_path):
    def enter(line, *expected):
        terminal.type(line), terminal.press("Enter")
        return terminal.shows(*expected)

    russet_redis.set("k", "你好\x1b]2;taken\x07\x9b")
    port, history = russet_store.serve().rpartition(":")[2], tmp_path / "history"
    with Terminal("cli", "-p", port, height=80, RUSSET_HISTFILE=str(history)) as terminal:
        terminal.shows(f"127.0.0.1:{port}>")
        enter("get k", r'"你好\x1b]2;taken\a\xc2\x9b"')
        terminal.type("getra"), terminal.press("Tab")
        terminal.shows("getrange key start end")
        enter(" k 0 2", '"你"')
        enter("help zadd", "ZADD key")
        enter("auth hunter2", "(error) ERR AUTH")
        enter("select 3", "[3]>")
        enter("subscribe news", "Ctrl-C")
        russet_redis.publish("news", "extra")
        terminal.shows('3) "extra"')
        terminal.press("C-c")
        eventually(lambda: not russet_redis.pubsub_channels())
        eventually(lambda: terminal.screen().rstrip().endswith("[3]>"))
        enter("monitor", "OK\nReading")
        russet_redis.echo("watched")
        terminal.shows('"watched"')
        terminal.press("C-c")
        eventually(lambda: terminal.screen().rstrip().endswith("[3]>"))
        enter("multi", "[3](TX)>")
        enter("quit", "status 0")
        assert "taken" not in terminal.tmux("display-message", "-p", "#{pane_title}")
    assert "select 3" in history.read_text()
    assert "hunter2" not in history.read_text()


def test_raw_output_cannot_steer_a_terminal(russet_store, russet_redis):
    russet_redis.set("k", "a\x1b[2J")
    with Terminal("cli", "-s", russet_store.socket_path, "--raw", "get", "k") as terminal:
        terminal.shows(r"a\x1b[2J", "status 0")
