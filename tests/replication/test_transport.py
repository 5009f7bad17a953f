"""The ways in which a snapshot and a stream can travel."""

import subprocess

import pytest
import trustme

from tests.persistence.contents import contents, fill
from tests.replication.nodes import MIXED_PAIRS
from tests.support.servers import free_port, peer_program
from tests.support.waiting import eventually
from tests.support.wire import OK


@pytest.mark.parametrize(("first", "second"), MIXED_PAIRS)
def test_a_full_sync_through_a_file_with_tls_and_a_password(start, tmp_path, first, second):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("node").private_key_and_cert_chain_pem.write_to_path(tmp_path / "own.pem")
    tls = {"tls_ca_cert_file": tmp_path / "ca.pem", "tls_replication": "yes"}
    tls |= dict.fromkeys(("tls_cert_file", "tls_key_file"), tmp_path / "own.pem")
    master = start(first, tls_port=(port := free_port()), repl_diskless_sync="no", **tls)
    fill(master.client)
    master("SETRANGE", "large", 3_000_000, "x")
    master.configure(requirepass="secret", rdbcompression="no")
    replica = start(second, replicaof=("127.0.0.1", port), masterauth="secret", **tls)
    replica.catch_up(master)
    master("APPEND", "large", "y" * 100_000)
    assert master("WAIT", 1, 0) == 1
    assert contents(replica.client) == contents(master.client)


def test_a_master_that_no_trusted_authority_has_signed_is_refused(open_store, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    own = tmp_path / "own.pem"
    trustme.CA().issue_cert("node").private_key_and_cert_chain_pem.write_to_path(own)
    port = free_port()
    open_store(tls_port=port, tls_cert_file=own, tls_key_file=own, tls_auth_clients="no")
    tls = {"tls_replication": True, "tls_ca_cert_file": tmp_path / "ca.pem"}
    _, client = open_store(replicaof=f"127.0.0.1 {port}", **tls)
    assert "verify failed" in eventually(lambda: client.info().get("master_link_error"))


def test_redis_cli_fetches_snapshots_that_redis_loads(start, tmp_path):
    master, loader = start(), start("redis")
    fill(master.client)
    whole = contents(master.client)
    for diskless, flag, expected in (
        ("yes", "--rdb", whole),
        ("no", "--rdb", whole),
        ("yes", "--functions-rdb", whole | {"databases": {}}),
    ):
        master.configure(repl_diskless_sync=diskless)
        words = ["-p", str(master.port), flag, loader.server.directory / "dump.rdb"]
        subprocess.run([peer_program("redis-cli"), *words], check=True, timeout=60)
        assert loader("DEBUG", "RELOAD", "NOSAVE") == OK
        assert contents(loader.client) == expected
    eventually(lambda: master["connected_slaves"] == 0)


def test_a_full_sync_replaces_the_log(start):
    master, replica = start("redis"), start(appendonly="yes")
    replica("SET", "own", 1)
    master("SET", "synced", 1)
    replica.follow(master)
    replica.catch_up(master)
    master("SET", "streamed", 1)
    assert master("WAITAOF", 0, 1, 0) == [0, 1]
    replica.server.kill()
    replica.restart()
    assert sorted(replica("KEYS", "*")) == [b"streamed", b"synced"]
