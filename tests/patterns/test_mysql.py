import pytest

from russet.patterns import Invalidator
from russet.patterns.mysql import BinlogError, BinlogInvalidator
from tests.patterns import workers
from tests.patterns.mariadb import running_mariadb
from tests.patterns.targets import impatient
from tests.support.waiting import eventually

pytestmark = pytest.mark.filterwarnings("ignore:'db' is deprecated")  # Said of the binlog library.

KEYS = {"user:1", "user:2", "user:3", "email:ann@a", "email:bob@b", "email:zoë@c"}


@pytest.fixture(scope="session")
def sql():
    with running_mariadb() as server:
        yield server


@pytest.fixture
def users(sql, name):
    table = f"shop_{name}.users"
    sql(
        f"CREATE DATABASE shop_{name}",
        f"CREATE TABLE {table} (id INT PRIMARY KEY, email TEXT, photo BLOB DEFAULT x'ff00fe')",
        f"INSERT INTO {table} (id, email) VALUES (1, 'ann@a'), (2, 'bob@b')",
    )
    return table


@pytest.fixture
def follower(sql, name, users):
    """Fills a cache, and gives a reader of the binlog that has saved its first position."""

    def make(client, delay=600):
        invalidator = Invalidator(client, name, delay=delay)
        reader = BinlogInvalidator(
            invalidator, sql.connection, {users: workers.user_keys}, server_id=7
        )
        reader.run_pending()
        for key in KEYS:
            client.set(key, "cached")
        return reader

    return make


@pytest.fixture
def server(start_server):
    return start_server("redis", save=(1, 1))


@pytest.fixture
def own(server):
    return impatient(server.port)


def deleted(r):
    return {key for key in KEYS if not r.exists(key)}


@pytest.mark.parametrize(
    ("statement", "keys"),
    [
        ("INSERT INTO {} (id, email) VALUES (3, 'zoë@c')", {"user:3", "email:zoë@c"}),
        ("UPDATE {} SET email = 'zoë@c' WHERE id = 1", {"user:1", "email:ann@a", "email:zoë@c"}),
        ("DELETE FROM {}", {"user:1", "user:2", "email:ann@a", "email:bob@b"}),
    ],
)
def test_old_and_new_rows_map_to_keys(r, sql, users, follower, statement, keys):
    reader = follower(r)
    sql(statement.format(users))
    reader.run_pending()
    assert deleted(r) == keys


def test_rows_hold_the_values_that_a_query_gives(own, sql, name):
    table, rows = f"all_{name}.t", []
    columns = "a BINARY(4), b CHAR(9), c BIGINT UNSIGNED, d DECIMAL(6, 2), e ENUM('x', 'y'), f DATE"
    sql(f"CREATE DATABASE all_{name}", f"CREATE TABLE {table} ({columns}) ENGINE = MyISAM")
    keys = {table: lambda row: rows.append(tuple(row.values())) or []}
    reader = BinlogInvalidator(Invalidator(own), sql.connection, keys, server_id=7)
    reader.run_pending()
    sql(f"INSERT INTO {table} VALUES (x'ff800000', '😀', {2**64 - 1}, 1.5, 'y', '2026-01-02')")
    reader.run_pending()
    reader.run_pending()
    assert rows == list(sql(f"SELECT * FROM {table}"))


def test_other_tables_rollbacks_and_changes_already_read_delete_nothing(own, sql, users, follower):
    reader = follower(own)
    sql(f"DELETE FROM {users} WHERE id = 2")
    reader.run_pending()
    own.mset(dict.fromkeys(KEYS, "cached"))
    sql("BEGIN", f"DELETE FROM {users}", "ROLLBACK")
    sql("CREATE DATABASE other", f"CREATE TABLE other.users SELECT * FROM {users}")
    reader.run_pending()
    assert deleted(own) == set()


def test_binlog_closes_the_stale_read_race(r, sql, users, follower, keep_running):
    reader = follower(r, delay=0.2)
    [[email]] = sql(f"SELECT email FROM {users} WHERE id = 1")
    sql(f"UPDATE {users} SET email = 'zoë@c' WHERE id = 1")
    r.set("user:1", email)
    keep_running(reader)
    eventually(lambda: not r.exists("user:1"))


@pytest.mark.parametrize("fatal_call", ["invalidate", "run_pending"])
def test_reader_resumes_after_a_crash(target, r, name, sql, users, follower, spawn, fatal_call):
    reader, stream = follower(r), f"russet:{{binlog:{name}/7}}"
    sql(
        "BEGIN",
        f"DELETE FROM {users} WHERE id = 1",
        f"DELETE FROM {users} WHERE id = 2",
        "COMMIT",
        "FLUSH BINARY LOGS",
        f"ALTER TABLE {users} ADD COLUMN age INT FIRST",
        f"INSERT INTO {users} (id, email) VALUES (3, 'zoë@c')",
    )
    process = spawn(workers.die_following_binlog, target, name, sql.connection, users, fatal_call)
    process.join(60)
    assert process.exitcode == -9
    if fatal_call == "invalidate":
        assert r.xpending(stream, "invalidator")["pending"] == 1
    reader.run_pending()
    assert deleted(r) == KEYS
    assert (r.xlen(stream), r.xpending(stream, "invalidator")["pending"]) == (0, 0)


def test_reader_outlives_outages_of_both_servers(server, own, sql, users, follower, keep_running):
    keep_running(follower(own))
    sql(f"DELETE FROM {users} WHERE id = 1")
    eventually(lambda: "user:1" in deleted(own))
    server.stop()
    sql(f"DELETE FROM {users} WHERE id = 2")
    server.start()
    eventually(lambda: "user:2" in deleted(own))
    sql.stop()
    sql.start()
    sql(f"INSERT INTO {users} (id, email) VALUES (3, 'zoë@c')")
    eventually(lambda: deleted(own) == KEYS)


@pytest.mark.parametrize(
    ("setting", "wrong", "right"),
    [
        ("binlog_format", "MIXED", "ROW"),
        ("binlog_row_image", "MINIMAL", "FULL"),
        ("binlog_row_metadata", "NO_LOG", "FULL"),
        ("log_bin_compress", "ON", "OFF"),
    ],
)
def test_wrong_setting_is_named(own, sql, follower, setting, wrong, right):
    reader = follower(own)
    sql(f"SET GLOBAL {setting} = '{wrong}'")
    try:
        with pytest.raises(BinlogError, match=f"{setting} must be '{right}', not '{wrong}'"):
            reader.run()
    finally:
        sql(f"SET GLOBAL {setting} = '{right}'")


def test_purged_position_is_an_error_with_a_way_out(own, sql, users, follower):
    reader = follower(own)
    [[newest, *_]] = sql("FLUSH BINARY LOGS", "SHOW MASTER STATUS")
    eventually(lambda: len(sql(f"PURGE BINARY LOGS TO '{newest}'", "SHOW BINARY LOGS")) == 1)
    with pytest.raises(BinlogError, match=r"purged.*skip_to_end"):
        reader.run()
    reader.skip_to_end()
    sql(f"DELETE FROM {users} WHERE id = 1")
    reader.run_pending()
    assert deleted(own) == {"user:1", "email:ann@a"}


def test_position_from_another_server_is_refused(own, sql, follower):
    reader = follower(own)
    sql("SET GLOBAL server_id = 2")
    try:
        with pytest.raises(BinlogError, match="that was on server 1"):
            reader.run_pending()
    finally:
        sql("SET GLOBAL server_id = 1")


def test_change_without_rows_is_reported(own, sql, users, follower, caplog):
    reader = follower(own)
    sql("SET SESSION binlog_format = STATEMENT", f"UPDATE {users} SET email = ''")
    sql(f"TRUNCATE {users}")
    reader.run_pending()
    assert "UPDATE statement on users" in caplog.text
    assert "TRUNCATE statement on users" in caplog.text
