"""The SENTINEL commands, beside those of a real Sentinel."""

import shlex

import pytest

from tests.support.sentinels import NAME, Deployment, fields
from tests.support.waiting import eventually
from tests.support.wire import Error, info_fields

A, B = "a" * 40, "b" * 40

REQUESTS = f"""
SENTINEL MASTER missing
SENTINEL REPLICAS missing
SENTINEL SENTINELS missing
SENTINEL GET-MASTER-ADDR-BY-NAME missing
SENTINEL GET-MASTER-ADDR-BY-NAME shop
SENTINEL INFO-CACHE missing
SENTINEL PENDING-SCRIPTS
SENTINEL NONSENSE
SENTINEL MASTER
SENTINEL CKQUORUM shop
SENTINEL SET shop quorum 3
SENTINEL CKQUORUM shop
SENTINEL SET shop QUORUM 2 parallel-syncs 3 rename-command script s
SENTINEL SET shop quorum 0
SENTINEL SET shop quorum
SENTINEL SET shop down-after-milliseconds soon
SENTINEL SET shop colour red
SENTINEL SET shop rename-command one
SENTINEL SET shop rename-command one ''
SENTINEL SET shop notification-script /bin/true
SENTINEL SET missing quorum 1
SENTINEL MONITOR shop 127.0.0.1 PORT 1
SENTINEL MONITOR other localhost PORT 1
SENTINEL MONITOR other 127.0.0.1 PORT 0
SENTINEL MONITOR other 127.0.0.1 70000 1
SENTINEL MONITOR other 127.0.0.1 port 1
SENTINEL MONITOR other 127.0.0.1 PORT most
SENTINEL MONITOR other 127.0.0.1 REPLICA 9
SENTINEL FAILOVER other
SENTINEL RESET oth*
SENTINEL RESET none
SENTINEL REMOVE other
SENTINEL REMOVE other
SENTINEL FAILOVER missing
SENTINEL FLUSHCONFIG
SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 7 *
SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 REPLICA 7 {A}
SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 7 {A}
SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 7 {B}
SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 6 {B}
SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT 0 {B}
SENTINEL IS-MASTER-DOWN-BY-ADDR 127.0.0.1 PORT late {B}
SENTINEL CONFIG GET announce* LOGLEVEL unknown
SENTINEL CONFIG SET announce-port 70000
SENTINEL CONFIG SET sentinel-user a sentinel-user b
SENTINEL CONFIG SET sentinel-user a resolve-hostnames
SENTINEL CONFIG SET sentinel-user a colour red
SENTINEL CONFIG SET sentinel-user a resolve-hostnames maybe
SENTINEL CONFIG SET loglevel warning announce-port 0
SENTINEL CONFIG GET sentinel-* *
SENTINEL CONFIG SET loglevel
SENTINEL CONFIG PUT a b
SENTINEL DEBUG tilt-period 4000
SENTINEL DEBUG tilt-period 0
SENTINEL DEBUG tilt-period
SENTINEL DEBUG
SENTINEL SIMULATE-FAILURE help
SENTINEL SIMULATE-FAILURE flood
PUBLISH news hello
PUBLISH __sentinel__:hello not,a,hello
GET key
CONFIG GET port
"""


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sentinels")
    lines = [f"sentinel down-after-milliseconds {NAME} 60000"]
    with Deployment(directory, ["redis"] * 2, ["redis", "russet"], *lines) as deployment:
        yield deployment


@pytest.mark.parametrize("protocol", [2, 3])
def test_replies_are_those_of_redis(deployment, protocol):
    master, replica = (str(server.port) for server in deployment.servers)
    theirs, ours = deployment.sentinels
    with theirs.client() as reference, ours.client() as client:
        reference("HELLO", protocol), client("HELLO", protocol)
        for line in REQUESTS.strip().splitlines():
            words = [{"PORT": master, "REPLICA": replica}.get(w, w) for w in shlex.split(line)]
            assert client(*words) == reference(*words), line


@pytest.mark.parametrize("listing", ["MASTERS", "REPLICAS", "SLAVES", "SENTINELS"])
def test_descriptions_have_the_fields_of_redis_in_its_order(deployment, listing):
    steady = ("flags", "ip", "role-reported", "master-port", "master-link-status", "num-slaves")

    def view(sentinel):
        (reply,) = sentinel(listing, *([] if listing == "MASTERS" else [NAME]))
        return [(name, value if name in steady else "") for name, value in fields(reply).items()]

    eventually(lambda: view(deployment.sentinels[0]) == view(deployment.sentinels[1]))


def test_info_and_the_list_of_commands_are_those_of_a_sentinel(deployment):
    theirs, ours = deployment.sentinels
    with theirs.client() as reference, ours.client() as client:
        assert list(info_fields(client, "sentinel")) == list(info_fields(reference, "sentinel"))
        assert info_fields(client)["master0"] == info_fields(reference)["master0"]
        assert info_fields(client)["redis_mode"] == "sentinel"
        assert set(client("COMMAND", "LIST")) == {*reference("COMMAND", "LIST"), b"quit", b"reset"}
        assert client("ROLE") == reference("ROLE")


def test_set_with_one_bad_value_changes_nothing(deployment):
    ours = deployment.sentinels[1]
    assert isinstance(ours("SET", NAME, "failover-timeout", 77, "quorum", "many"), Error)
    assert ours.master()["failover-timeout"] == "5000"


def test_vote_is_given_only_once_it_is_on_disk(deployment, start_sentinel):
    port = deployment.servers[0].port
    sentinel = start_sentinel("russet", f"sentinel monitor alone 127.0.0.1 {port} 2")
    ballot = ("IS-MASTER-DOWN-BY-ADDR", "127.0.0.1", port, 3, A)
    content = sentinel.file.read_text()
    sentinel.file.unlink()
    sentinel.file.mkdir()
    assert sentinel(*ballot) == [0, b"*", 0]
    assert sentinel("FLUSHCONFIG").text.startswith("ERR Failed to save config file")
    sentinel.file.rmdir()
    eventually(lambda: sentinel(*ballot) == [0, A.encode(), 3])
    assert "sentinel leader-epoch alone 3" in sentinel.file.read_text()
    assert content.splitlines()[0] in sentinel.file.read_text()


def test_awkward_names_are_published_and_survive_a_restart(deployment, start_sentinel):
    sentinel, name = start_sentinel("russet"), b'a, "b"\nport 1\xff'
    with sentinel.client() as listener:
        listener("SUBSCRIBE", "+monitor")
        assert sentinel("MONITOR", name, "127.0.0.1", deployment.servers[0].port, 2) == "OK"
        assert listener.read()[2].startswith(b"master " + name)
    sentinel.stop()
    assert sentinel.start()("MASTER", name)[1] == name
    assert [path.name for path in sentinel.directory.iterdir()] == ["sentinel.conf"]


def test_host_names_are_announced_only_on_request(deployment, start_sentinel):
    monitor = f"sentinel monitor named localhost {deployment.servers[0].port} 2"
    sentinel = start_sentinel("russet", monitor, "sentinel resolve-hostnames yes")
    eventually(lambda: sentinel("REPLICAS", "named"))
    assert sentinel("GET-MASTER-ADDR-BY-NAME", "named")[0] == b"127.0.0.1"
    sentinel("CONFIG", "SET", "announce-hostnames", "yes")
    assert sentinel("GET-MASTER-ADDR-BY-NAME", "named")[0] == b"localhost"
    assert monitor in sentinel.file.read_text()
