"""A feature that names itself as one of Redis's modules."""

import pytest

from russet.configuration.command_line import settings_from_arguments
from russet.declare.redis_modules import Library
from russet.declare.setting_types import Integer
from russet.declare.settings import ConfigError, Setting
from russet.types.bloom.settings import ERROR_RATE, INITIAL_SIZE
from tests.support.wire import OK, Error

BF = [b"name", b"bf", b"ver", 80800, b"path", b"", b"args", []]


def test_it_is_listed(client):
    assert BF in client("MODULE", "LIST")
    assert client("HELLO", 2)[-1] == client("MODULE", "LIST")
    assert b"\r\nmodule:name=bf,ver=80800,api=1," in client("INFO", "modules")
    assert b"bf.add" in client("COMMAND", "LIST", "FILTERBY", "MODULE", "bf")
    assert client("COMMAND", "LIST", "FILTERBY", "MODULE", "other") == []


@pytest.mark.parametrize(
    "path", ["/usr/lib/redis/modules//redisbloom.so", "rebloom.so", "./redisbloom-2.8.so"]
)
def test_a_line_that_loads_it_is_accepted(path):
    assert settings_from_arguments(["--loadmodule", path]).has_any(["loadmodule"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "wrong number of arguments"),
        (["redisgears.so"], "russet cannot load modules, and has only these built in: .*bloom"),
        (["redisbloom.so", "COLOUR"], "the value of 'COLOUR' is missing"),
    ],
)
def test_any_other_line_is_refused(words, message):
    with pytest.raises(ConfigError, match=f"the command line: loadmodule: {message}"):
        settings_from_arguments(["--loadmodule", *words])


def test_an_argument_with_no_effect_is_named_in_the_log(caplog):
    settings_from_arguments(["--loadmodule", "redistimeseries.so", "MAX_SAMPLE_PER_CHUNK", "360"])
    assert "'MAX_SAMPLE_PER_CHUNK' has no effect" in caplog.text


def test_its_arguments_set_its_settings_unless_their_own_lines_do():
    line = ["--loadmodule", "redisbloom.so", "INITIAL_SIZE", "7", "error_rate", "0.1"]
    settings = settings_from_arguments(["--bf-error-rate", "0.2", *line])
    assert (settings[INITIAL_SIZE], settings[ERROR_RATE]) == (7, "0.2")
    with pytest.raises(ConfigError, match="loadmodule: bf-initial-size: Value for"):
        settings_from_arguments([*line[:3], "0"])


def test_a_rewrite_keeps_the_line_and_overrules_its_argument(tmp_path, start_server):
    (path := tmp_path / "redis.conf").write_text("loadmodule redisbloom.so INITIAL_SIZE 7\n")
    with start_server("russet", path).client() as client:
        assert client("CONFIG", "SET", "bf-initial-size", 100) == client("CONFIG", "REWRITE") == OK
    assert path.read_text().startswith("loadmodule redisbloom.so INITIAL_SIZE 7\n")
    assert settings_from_arguments([str(path)])[INITIAL_SIZE] == 100


def test_arguments_stand_for_settings():
    size = Setting("x-size", Integer(), 1, "")
    library = Library("x", "x", {"SIZE": size, "THREADS": None})
    words = ["size", "2", "THREADS", "8", "x-size", "3"]
    assert list(library.read_arguments(words)) == [(size, "2"), (size, "3")]
    with pytest.raises(ConfigError, match="the value of 'SIZE' is missing"):
        list(library.read_arguments(["SIZE"]))


def test_only_a_module_that_is_built_in_loads_and_none_unloads(start_server):
    with start_server(enable_module_command="yes").client() as client:
        assert client("MODULE", "LOAD", "/opt/redisbloom.so") == OK
        words = ["CONFIG", "cf-bucket-size", 4, "ARGS", "INITIAL_SIZE", 7]
        assert client("MODULE", "LOADEX", "redisbloom.so", *words) == OK
        assert client("CONFIG", "GET", "cf-bucket-size")[1] == b"4"
        assert client("CONFIG", "GET", "bf-initial-size")[1] == b"7"
        assert "cannot load modules" in client("MODULE", "LOAD", "other.so").text
        refusal = client("MODULE", "LOADEX", "redisbloom.so", "CONFIG", "requirepass", "x")
        assert "has no setting 'requirepass'" in refusal.text
        assert client("MODULE", "UNLOAD", "bf") == Error(
            "ERR Error unloading module: the module can't be unloaded"
        )
