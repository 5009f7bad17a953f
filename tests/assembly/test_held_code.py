"""A command's first use needs nothing of the file system, and lets no code of the host's in."""

import os
import shutil
from pathlib import Path

import pytest

import russet

_FIRST_USES = """
    print(r.eval("redis.call('DECR', 'stock') return redis.call('RPUSH', 'orders', 1)", 0))
    print(r.zadd("z", {"m": 1}), "redis_version" in r.info("all"), len(r.config_get()) > 100)
    print(r.command_count() > 200, r.latency_latest())
"""
_ANSWERS = ["1", "1", "True", "True", "True", "[]"]


@pytest.mark.parametrize("target", [":memory:", "data"])
def test_it_works_with_no_free_descriptor(start_program, tmp_path, target):
    source = f"""
    import logging, resource
    logging.disable()  # A durable store says that it cannot write the script down for a takeover.
    r = russet.Redis(sys.argv[1])
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    {_FIRST_USES}
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    """
    assert start_program(source, target, cwd=tmp_path).finish() == _ANSWERS


def test_it_works_after_the_package_has_been_removed(start_program, tmp_path):
    shutil.copytree(Path(russet.__file__).parent, tmp_path / "russet")
    os.utime(tmp_path / "russet/types/zset/commands.py", (0, 0))  # Its bytecode is now stale.
    source = f"""
    import shutil
    assert russet.__file__.startswith(os.getcwd())
    r = russet.Redis()
    shutil.rmtree("russet")
    {_FIRST_USES}
    """
    assert start_program(source, cwd=tmp_path).finish() == _ANSWERS


def test_a_server_works_after_the_package_has_been_removed(start_server, tmp_path):
    directory = tmp_path / "server"
    shutil.copytree(Path(russet.__file__).parent, directory / "russet")
    with start_server(directory=directory).client() as client:
        client("BZPOPMIN", "nothing", 0.1)  # The server reads the code before this times out.
        shutil.rmtree(directory / "russet")
        assert client.pipeline([("LPUSH", "k", "v"), ("SAVE",), ("DEL", "k")]) == [1, "OK", 1]


def test_it_imports_no_module_that_the_host_could_be_importing(start_program):
    """That import's thread might wait for the engine, in a finalizer, while this waits for it."""
    source = """
    from russet.assembly.standard import standard_catalog
    russet.Redis().ping()
    before = set(sys.modules)
    standard_catalog().import_all()
    print(*(name for name in set(sys.modules) - before if not name.startswith("russet.")))
    """
    assert start_program(source).finish() == []


def test_a_signal_handler_never_finds_a_module_half_made(start_program, tmp_path):
    source = """
    import signal
    r, sizes = russet.Redis(), []
    signal.signal(signal.SIGUSR1, lambda *_: sizes.append(len(r.info())))

    def interrupt(event, arguments):
        if event == "import" and arguments[0].startswith("russet.") and not sizes:
            signal.raise_signal(signal.SIGUSR1)

    sys.addaudithook(interrupt)
    russet.Store(sys.argv[1]).close()
    print(set(sizes) == {len(r.info())})
    """
    assert start_program(source, tmp_path).finish() == ["True"]
