"""Features are values, and each is imported when it is first used."""

import subprocess
import sys

import pytest

from russet.assembly import indexing
from russet.assembly.standard import standard_catalog
from russet.declare.catalog import Catalog
from russet.declare.settings import Settings
from russet.kernel.engine import Engine
from tests.support.wire import OK, EngineClient

_HEAVY = ("russet.cluster", "russet.sentinel", "russet.replication", "uvloop")


def test_the_index_is_current():
    """In a process of its own, since the index follows the order of imports."""
    code = "from russet.assembly.indexing import source; print(source(), end='')"
    made = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert made == indexing.PATH.read_text(), "run `make references`"


def test_an_engine_has_only_the_features_that_it_is_given():
    wanted = ("russet.kernel", "russet.types.string")
    features = [each for each in standard_catalog().features if each.package in wanted]
    client = EngineClient(Engine(Settings(), Catalog(features)))
    assert client("SET", "k", "v") == OK
    assert client("LPUSH", "l", "v").text.startswith("ERR unknown command")


@pytest.mark.parametrize("target", [":memory:", "data"])
def test_a_private_store_imports_no_feature_for_several_servers(start_program, tmp_path, target):
    source = """
        with russet.Redis(sys.argv[1]) as r:
            r.set("k", "v"), r.zadd("z", {"m": 1}), r.eval("return 1", 0)
        print(*sys.modules)
    """
    modules = start_program(source, target, cwd=tmp_path).finish()
    assert "russet.kernel.engine" in modules
    assert not [name for name in modules if name.startswith(_HEAVY)]


def test_a_server_has_none_of_the_commands_of_a_store(start_server):
    with start_server().client() as client:
        assert client("CLIENT", "ADMIT", "key").text.startswith("ERR unknown subcommand")
        assert b"client|resume" not in client("COMMAND", "LIST")


def test_a_plain_server_starts_without_asyncio_or_openssl(start_program):
    source = "import russet.cli.server; print(*sys.modules)"
    modules = start_program(source).finish()
    assert "russet.server.server" in modules
    assert not [name for name in modules if name.startswith((*_HEAVY, "asyncio", "ssl", "hashlib"))]
