"""Where redis-server starts with some arguments, russet comes to the same settings and users."""

import contextlib
import io
import itertools
import random
import subprocess
from pathlib import Path

import pytest

from russet.assembly.standard import standard_catalog
from russet.configuration.command_line import settings_from_arguments
from russet.declare.contributions import Phase
from russet.declare.settings import ConfigError
from russet.kernel.engine import Engine
from tests.support.servers import free_port, peer_program
from tests.support.wire import EngineClient, Error, SocketClient

FILES = {
    "plain.conf": "hz 7\nsave 9 9\n",
    "stock.conf": "include data/common.conf\ndir ./\nsave\nsentinel\n",
    "data/common.conf": "dir data\r\nmasterauth 'a b'\r\n",
    "data/data/more.conf": "timeout 5000\n",
    "users.acl": "user default on nopass ~* +@all -xnack\r\n\r\nuser b  on -@array\r\n",
}
INPUT = b"hz 8\ndir data\n"
FIRST_WORDS = ["plain.conf", "stock.conf", "plain.conf\r", "pl*.conf", "none*", "data", "", "-"]
EMPTY = [[""], [" "], ['""'], ["''"], ['"'], []]
VALUES = {
    "hz": [["5"], ["0"], ["9999"], ['"5"']],
    "maxmemory": [["1gb"], ["100MB"], ["mb"], ["007"]],
    "maxmemory-clients": [["10%"], ["5gb"]],
    "maxmemory-policy": [["ALLKEYS-LRU"]],
    "unixsocketperm": [["770"], ["0700"]],
    "masterauth": [["a b"], ["--hz"], ['a"b\\n'], ["#x"], ["pw\r"], ["密码"], ["a\nhz 3"]],
    "dbfilename": [["a.rdb"], ["'a.rdb'"]],
    "dir": [["data"], ["."], ["data/.."], ["./data/"]],
    "include": [["plain.conf"], ["data/*.conf"], ["data/more.conf"], ["data"]],
    "aclfile": [["users.acl"], ["data"]],
    "notify-keyspace-events": [["KEA"], ["Ex"]],
    "tls-protocols": [["TLSv1.2 TLSv1.3"], ['"TLSv1.2"']],
    "save": [["60", "1"], ["60 1 10 5"], ['"60" "1"'], ["60", ""], ["60 1\r"], ["+6 01"]],
    "client-output-buffer-limit": [["pubsub 1mb 1k 5"], ["replica", "", "0", ""]],
    "latency-tracking-info-percentiles": [["50", "99.9"], ["'75' 80"]],
    "shutdown-on-sigterm": [["nosave", "now"], ["'now' force"]],
    "locale-collate": [["C"], ["POSIX"]],
    "oom-score-adj-values": [["0 100 200"], ["5", "6", "7"]],
    "lua-time-limit": [["70"]],
    "rename-command": [["keys", ""], ["KEYS", '""'], ["hotkeys", ""], ["xnack", "no"]],
    "user": [["a", "on", ">pw", "+@all", "-hotkeys"], ["", "on"], ["c", "", "(+get", "~k)"]],
    "#note": [["x"]],
    "": [["hz", "6"]],
}
QUESTIONS = [
    *(("CONFIG", "GET", name) for name in (*VALUES, "timeout")),
    ("ACL", "LIST"),
    ("KEYS", "*"),
    ('""', "*"),
]


def flag(chance):
    name = chance.choice(list(VALUES))
    values = chance.choice(EMPTY if chance.random() < 0.25 else VALUES[name])
    written = "--" + chance.choice([name, name, name.upper(), f"{name} "])
    joined = chance.choice([0, 0, 0, 1, len(values)])
    return [" ".join([written, *values[:joined]]), *values[joined:]]


def arguments_for(seed, port):
    """The flags that say where to listen come before any that could take them for a value."""
    chance = random.Random(seed)
    first = chance.sample(FIRST_WORDS, chance.randrange(2))
    flags = [flag(chance) for _ in range(chance.randint(1, 3))]
    last = ["-"] * (chance.random() < 0.1)
    return [*first, "--bind", "127.0.0.1", "--port", str(port), *itertools.chain(*flags), *last]


def answers(client):
    return [None if isinstance(each, Error) else each for each in client.pipeline(QUESTIONS)]


def outcome_in_redis(arguments, port):
    command = [peer_program("redis-server"), *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with Path("input").open() as lines, subprocess.Popen(command, stdin=lines, **pipes) as server:
        try:
            if any(b"Ready to accept" in line for line in server.stdout):
                with SocketClient(port) as client:
                    return answers(client)
        finally:
            server.kill()
    return None


def outcome_in_russet(arguments):
    settings = settings_from_arguments(arguments)
    with contextlib.closing(Engine(settings, standard_catalog())) as engine:
        engine.run_phase(Phase.CONFIGURE)
        return answers(EngineClient(engine))


@pytest.fixture(autouse=True)
def among_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data/data").mkdir(parents=True)
    Path("input").write_bytes(INPUT)
    for name, content in FILES.items():
        Path(name).write_bytes(content.encode())


def test_generated_command_lines_mean_what_they_mean_to_redis(monkeypatch):
    port, starts = free_port(), 0
    for seed in range(200):
        arguments = arguments_for(seed, port)
        if expected := outcome_in_redis(arguments, port):
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(INPUT)))
            assert outcome_in_russet(arguments) == expected, arguments
            starts += 1
    assert starts > 80


@pytest.mark.parametrize(
    ("arguments", "place"),
    [
        (["stock.conf"], "data"),
        (["stock.conf", "--dir", "data"], "data/data"),
        (["--dir", "data/data", "--dir", ".."], "data"),
    ],
)
def test_a_relative_dir_starts_from_the_one_before(arguments, place):
    assert [b"dir", bytes(Path(place).resolve())] in outcome_in_russet(arguments)


@pytest.mark.parametrize("order", ["s i s", "i s s", "s p", "i s p", "p p s", "s i b", "s b s"])
def test_save_lines_among_includes_add_up_as_in_redis(order, caplog):
    rows = {"s": "save 5 {}", "b": "save", "i": "include none*", "p": "include plain.conf"}
    lines = [rows[each].format(number) for number, each in enumerate(order.split())]
    Path("saves.conf").write_text("\n".join(lines))
    arguments = ["saves.conf", "--bind", "127.0.0.1", "--port", str(port := free_port())]
    assert outcome_in_russet(arguments) == outcome_in_redis(arguments, port)
    assert ("saves.conf, line 2: save: after an include" in caplog.text) == (order == "i s s")


def test_a_missing_dir_is_named_by_its_whole_path():
    with pytest.raises(ConfigError, match=r"No such file or directory \(found 'data/gone'\)"):
        settings_from_arguments(["stock.conf", "--dir", "gone"])


@pytest.mark.parametrize("name", ["", "data", "pl*.conf"])
def test_only_a_real_file_is_rewritten(name):
    assert settings_from_arguments([name]).file is None


@pytest.mark.parametrize(
    ("program", "is_sentinel"),
    [
        ("/usr/bin/redis-sentinel", True),
        ("valkey-sentinel", True),
        ("./redis-sentinel-8", True),
        ("/opt/redis-sentinel/russet-server", False),
    ],
)
def test_the_name_of_the_program_can_make_a_sentinel(program, is_sentinel):
    assert settings_from_arguments(["plain.conf"], program).sentinel == is_sentinel
