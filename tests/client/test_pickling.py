"""Stores and clients on their way to other processes."""

import asyncio
import multiprocessing
import pickle

import pytest

import russet
import russet.asyncio
from tests.support.keepers import keepers_of


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_the_workers_of_a_pool_are_passed_a_client(tmp_path, method):
    with russet.Redis(tmp_path, db=2) as client:
        with multiprocessing.get_context(method).Pool(2) as pool:
            counts = pool.starmap(russet.Redis.incr, [(client, "n")] * 40, chunksize=5)
            pool.close(), pool.join()
        assert (sorted(counts), client.get("n")) == (list(range(1, 41)), b"40")
    assert not keepers_of(tmp_path)


def test_a_client_comes_back_with_its_options_and_can_open_the_store_alone(tmp_path):
    with russet.Redis(tmp_path, db=20, databases=32, decode_responses=True) as client:
        client.set("k", "a long value")
        pickled = pickle.dumps(client)
    assert b"a long value" not in pickled
    with pickle.loads(pickled) as revived:
        assert (revived.get("k"), repr(revived.store)) == ("a long value", repr(client.store))


def test_an_asyncio_client_comes_back_too(tmp_path):
    async def main():
        async with russet.asyncio.Redis(tmp_path) as client:
            await client.set("k", "v")
            async with pickle.loads(pickle.dumps(client)) as revived:
                return await revived.get("k")

    assert asyncio.run(main()) == b"v"


def test_an_old_pickle_does_not_undo_newer_settings(tmp_path):
    with (
        russet.Store(tmp_path, maxmemory="1gb") as old,
        russet.Redis(tmp_path, hz=5, maxmemory="2gb") as r,
    ):
        pickle.loads(pickle.dumps(old)).close()
        assert r.config_get("maxmemory") == {"maxmemory": str(2 << 30)}


def test_a_store_in_memory_is_refused():
    with russet.Redis() as client, pytest.raises(TypeError, match="in memory cannot be pickled"):
        pickle.dumps(client)
