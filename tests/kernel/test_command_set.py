import pytest

from russet._core import Origin
from russet.assembly.standard import standard_catalog
from russet.configuration.command_line import settings_from_arguments
from russet.declare.settings import ConfigError
from russet.kernel.engine import Engine
from tests.support.wire import OK, EngineClient, to_request


def renaming(*renames):
    settings = settings_from_arguments([f"--rename-command {rename}" for rename in renames])
    return Engine(settings, standard_catalog())


def test_a_renamed_command_answers_to_its_new_name_only():
    client = EngineClient(renaming("CONFIG Knobs", "flushall ''"))
    assert client("KNOBS", "GET", "hz") == [b"hz", b"10"]
    for request in (["CONFIG", "GET", "hz"], ["FLUSHALL"], [""]):
        assert client(*request).text.startswith("ERR unknown command")


def test_a_command_that_russet_lacks_may_be_renamed_or_removed():
    client = EngineClient(
        renaming("HOTKEYS ''", "clusterscan a", "a b", "FT.DROPINDEX ''", "get a")
    )
    assert client("A", "k") is None
    assert client("B").text.startswith("ERR unknown command")


def test_effects_carry_the_declared_name():
    engine, effects = renaming("set put"), []
    engine.set_effect_sink(effects.append, True)
    assert EngineClient(engine)("PUT", "k", "v") == OK
    assert b"".join(effects).endswith(to_request(["set", "k", "v"]))


def test_a_log_or_a_master_may_use_either_name():
    client = EngineClient(renaming("set put", "del ''"))
    client.connection.origin = Origin.REPLAY
    assert client.pipeline([("SET", "a", 1), ("PUT", "b", 1), ("DEL", "a", "b")]) == [OK, OK, 2]


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ("nope x", "no command 'nope'"),
        ("get set", "taken"),
        ("clusterscan set", "taken"),
        ("get", "number"),
    ],
)
def test_a_bad_rename_is_refused(rename, message):
    with pytest.raises(ConfigError, match=message):
        renaming(rename)
