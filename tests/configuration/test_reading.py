import io
from pathlib import Path

import pytest

from russet.assembly.standard import standard_catalog
from russet.configuration.command_line import settings_from_arguments
from russet.declare.settings import ConfigError

CLEAN = """\
# A comment, with an "odd quote
port 7001
bind 127.0.0.1 -::1
client-query-buffer-limit 100mb
hash-max-listpack-entries 9
busy-reply-threshold 70
replica-priority 5
pidfile "my pid"
save 60 1
save 10 500
client-output-buffer-limit replica 1mb 0 0
client-output-buffer-limit normal 2k 1k 3
"""
EXPECTED = {
    "port": "7001",
    "bind": "127.0.0.1 -::1",
    "client-query-buffer-limit": "104857600",
    "hash-max-listpack-entries": "9",
    "busy-reply-threshold": "70",
    "replica-priority": "5",
    "pidfile": "my pid",
    "save": "60 1 10 500",
    "client-output-buffer-limit": "normal 2000 1000 3 slave 1048576 0 0 pubsub 33554432 8388608 60",
}
SPELLINGS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "variables that end in cr": CLEAN.replace("replica 1mb", "replica\r 1mb"),
    "zeros at the end": CLEAN + "\0" * 9,
    "bom": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace("port ", "\tport\t").replace("\n", " \t\n"),
    "upper case": CLEAN.upper().replace("MY PID", "my pid"),
    "quotes": CLEAN.replace("7001", '"7001"').replace('"my pid"', "'my pid'"),
    "no final newline": CLEAN.strip(),
    "old names": CLEAN.replace("listpack", "ziplist")
    .replace("replica", "slave")
    .replace("busy-reply-threshold", "lua-time-limit"),
}


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content, *flags):
    Path("redis.conf").write_bytes(content.encode())
    return settings_from_arguments(["redis.conf", *flags])


def shown(settings, *names):
    return [each.type.render(settings[each]) for each in map(standard_catalog().setting, names)]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_reads_the_same_however_it_was_saved(spelling):
    assert shown(read(SPELLINGS[spelling]), *EXPECTED) == list(EXPECTED.values())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("appendfsnyc always", "unknown setting 'appendfsnyc'; did you mean 'appendfsync'?"),
        ("port many", "port: argument couldn't be parsed into an integer (found 'many')"),
        ("requirepass=secret", "put a space after 'requirepass', not '='"),
        ("requirepass\xa0secret", "put a space after 'requirepass', not a no-break space"),
        ("hz 1 # x", "hz: wrong number of arguments; a comment needs a line of its own"),
        ("save 1 1 # x", "save: Invalid save parameters (found '1 1 # x'); a comment needs"),
        ("replicaof", "replicaof: wrong number of arguments"),
        ('bind 127.0.0.1 ""', "bind: one of its values is empty"),
        ('include ""', "include: the file's name is empty"),
        ("port", "port: wrong number of arguments"),
        ("pidfile my pid", "pidfile: wrong number of arguments"),
        ('pidfile "my', "unbalanced quotes"),
        ("p\0o\0r\0t\0", "this is not UTF-8 text"),
        ("rdma-port 1", "rdma-port: russet supports only the default value, '0'"),
        ("locale-collate de_DE", "locale-collate: russet orders text by its bytes"),
        ("loadmodule a.so", "loadmodule: russet cannot load modules"),
        ("include gone.conf", "include: cannot read gone.conf: No such file"),
        ("include redis.conf", "include: files include each other without end"),
    ],
)
def test_a_bad_line_is_named_with_its_place(line, message):
    with pytest.raises(ConfigError) as caught:
        read(f"# First\n\n{line}\n")
    assert str(caught.value).startswith(f"redis.conf, line 3: {message}")


def test_includes_are_read_in_place_and_patterns_in_order():
    Path("parts").mkdir()
    Path("parts/b.conf").write_text("hz 3")
    Path("parts/a.conf").write_text("hz 2\ntimeout 2\nport 2")
    settings = read("timeout 1\ninclude parts/*.conf\ninclude none/*.conf\nport 4")
    assert shown(settings, "hz", "timeout", "port") == ["3", "2", "4"]


def test_standard_input_follows_the_file_and_flags_follow_both(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"hz 2\nport 2\n")))
    settings = read("hz 1\nport 1\ntimeout 1", "--port", "3", "-")
    assert shown(settings, "timeout", "hz", "port") == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("flags", "name", "value"),
    [
        (["--save", ""], "save", ""),
        (["--save", "--hz", "5"], "save", ""),
        (["--save", "5", "6"], "save", "1 2 5 6"),
        (["--hz 5", "--port", "1"], "hz", "5"),
        (["--pidfile", "--odd"], "pidfile", "--odd"),
        (["--bind", "127.0.0.1", "-::1"], "bind", "127.0.0.1 -::1"),
        (["--pidfile", "a b\nport 1"], "pidfile", "a b\nport 1"),
    ],
)
def test_flags_are_read_as_redis_server_reads_them(flags, name, value):
    assert shown(read("save 1 2", *flags), name) == [value]


@pytest.mark.parametrize("kind", ["redis", "valkey"])
def test_every_setting_of_a_peer_is_known_and_takes_the_peer_s_value(start_server, kind):
    with start_server(kind).client() as peer:
        words = [word.decode() for word in peer("CONFIG", "GET", "*")]
    pairs = dict(zip(words[::2], words[1::2], strict=True))
    settings = read("".join(f'{name} "{value}"\n' for name, value in pairs.items()))
    assert shown(settings, "port") == [pairs["port"]]
