"""A store whose directory is renamed or removed while processes have it open."""

import shutil
import stat
import tempfile
from pathlib import Path

import pytest
import redis

import russet
from tests.support.keepers import serving_keeper
from tests.support.waiting import eventually


@pytest.fixture(params=["data", "long" * 30], ids=["short path", "long path"])
def path(request):
    with tempfile.TemporaryDirectory(dir="/tmp") as parent:
        yield Path(parent, request.param)


@pytest.mark.parametrize("name", ["moved", "moved" * 30], ids=["to short", "to long"])
def test_guests_stay_with_a_renamed_directory(path, start_owner, name):
    owner = start_owner(path, keeper=False)
    with russet.Store(path) as store:
        url = store.url
        assert russet.Redis(store=store).incr("old") == 1
        moved = path.rename(path.with_name(name))
        newcomer = start_owner(path)
        with redis.Redis.from_url(url) as r:
            assert (r.info()["process_id"], r.incr("new")) == (newcomer.pid, 1)
        guest = russet.Redis(store=store)
        assert guest.incr("old") == redis.Redis.from_url(store.url).incr("old") - 1 == 2
        owner.crash()
        assert guest.incr("old") == 4
        assert guest.save()
    newcomer.finish()
    with russet.Redis(path) as new, russet.Redis(moved) as old:
        assert (new.keys(), old.mget("old", "new")) == ([b"new"], [b"4", None])


def test_a_renamed_directory_moves_to_a_keeper(path, start_owner):
    with russet.Redis(path) as client:
        client.set("k", "v")
        moved = path.rename(path.with_name("moved"))
        other = start_owner(moved)
        serving_keeper(moved, client)
        other.finish()
        assert redis.Redis.from_url(client.store.url).get("k") == b"v"
    assert not path.exists()


@pytest.mark.parametrize("keeper", [False, True, "in memory"])
def test_a_removed_socket_is_bound_again(path, keeper):
    with russet.Store() if keeper == "in memory" else russet.Store(path, keeper=keeper) as store:
        (socket := Path(store.socket_path)).unlink()
        eventually(socket.exists)
        assert eventually(lambda: redis.Redis(unix_socket_path=str(socket)).ping())


def test_guests_of_a_removed_directory_go_on_in_the_next_one(path, start_owner):
    owner = start_owner(path, keeper=False)
    with russet.Redis(path) as guest:
        guest.set("old", 1)
        shutil.rmtree(path)
        start_owner(path)
        owner.crash()
        assert guest.keys() == []


def test_a_new_directory_is_its_user_s_alone_and_another_keeps_its_mode(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o750)
    for name, mode in (("parent/new", 0o700), ("shared", 0o750)):
        russet.Store(tmp_path / name).close()
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == mode
