"""Positions, outages, settings and arguments."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest
import redis

import russet
from russet.patterns import Cache, Invalidator
from russet.patterns._binlog import ledger
from russet.patterns._caller import Script
from russet.patterns.mysql import BinlogError, BinlogInvalidator
from tests.patterns.binlog import crashing
from tests.patterns.binlog.shop import (
    ANN,
    BOB,
    EMAILS,
    EVERYTHING,
    IDS,
    ZOE,
    Shop,
    email_key,
    on_mariadb,
    on_mysql,
    user_id,
)
from tests.patterns.databases import running_database
from tests.patterns.lossy_proxy import LossyProxy
from tests.patterns.targets import impatient
from tests.support.waiting import eventually

ADD_ZOE = "INSERT INTO users (id, email) VALUES (3, 'zoë@c')"


@pytest.fixture
def mariadb():
    """One that a test may start in another way."""
    with running_database("mariadb") as server:
        yield server


def position_key(shop):
    return f"russet:{{binlog:{shop.name}/7}}:position"


def purge(sql):
    newest = sql("FLUSH BINARY LOGS", "SHOW BINARY LOGS")[-1][0]
    eventually(lambda: len(sql(f"PURGE BINARY LOGS TO '{newest}'", "SHOW BINARY LOGS")) == 1)


@on_mariadb
def test_every_kind_of_store_serves(r, sql, name):
    shop = Shop(sql, name, r)
    follower = shop.follow()
    shop("XA START 'a'; DELETE FROM users WHERE id = 1; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'")
    follower.run_pending()
    assert shop.forgotten() == ANN
    shop("TRUNCATE users")
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING


def test_other_tables_rollbacks_and_changes_already_read_delete_nothing(shop):
    follower = shop.follow()
    shop("DELETE FROM users WHERE id = 2; ALTER TABLE users ADD age INT")
    follower.run_pending()
    shop.fill()
    shop("BEGIN; DELETE FROM users; ROLLBACK")
    shop("CREATE DATABASE $db_2; CREATE TABLE $db_2.users SELECT * FROM users")
    follower.run_pending()
    assert shop.forgotten() == set()


@pytest.mark.parametrize("statement", ["UPDATE users SET bio = ''", "TRUNCATE users"])
def test_value_that_a_slow_reader_stores_late_goes_too(shop, clocked, clock, statement):
    shop.client, shop.cache = clocked, Cache(clocked, shop.name)
    follower = shop.follow(delay=5)
    shop(statement)
    follower.run_pending()
    shop.fill()
    clock.advance(6)
    unreachable = {"unix_socket": shop.sql.connection["unix_socket"] + "-gone"}
    with pytest.raises(pymysql.OperationalError):
        shop.follower(connection=unreachable).run_pending()
    assert shop.forgotten() >= ANN


@on_mariadb
@pytest.mark.parametrize("crash", [crashing.die_invalidating, crashing.die_sweeping])
def test_follower_resumes_after_a_crash(target, r, sql, name, spawn, crash):
    shop, stream = Shop(sql, name, r), f"russet:{{binlog:{name}/7}}"
    follower = shop.follow()
    shop("BEGIN; DELETE FROM users WHERE id = 1; DELETE FROM users WHERE id = 2; COMMIT")
    shop(f"FLUSH BINARY LOGS; ALTER TABLE users ADD age INT FIRST; {ADD_ZOE}")
    process = spawn(crash, target, name, sql.connection, shop.table)
    process.join(60)
    assert process.exitcode == -9
    assert r.xpending(stream, "invalidator")["pending"] == (crash is crashing.die_invalidating)
    follower.run_pending()
    assert (shop.forgotten(), shop.handled) == (EVERYTHING, [shop.table])
    assert (r.xlen(stream), r.xpending(stream, "invalidator")["pending"]) == (0, 0)


def test_follower_outlives_outages_of_both_servers(start_server, sql, name, keep_running):
    server = start_server("redis", save=(1, 1))
    shop = Shop(sql, name, impatient(server.port))
    keep_running(shop.follow())
    shop("DELETE FROM users WHERE id = 1")
    eventually(lambda: shop.forgotten() == ANN)
    server.stop()
    shop("DELETE FROM users WHERE id = 2")
    server.start()
    eventually(lambda: shop.forgotten() == ANN | BOB)
    sql.restart()
    shop(ADD_ZOE)
    eventually(lambda: shop.forgotten() == EVERYTHING)
    assert shop.handled == []


@on_mariadb
def test_every_script_may_be_sent_twice(start_server, sql, name):
    with LossyProxy(start_server("redis").port) as proxy:
        retry = redis.retry.Retry(redis.backoff.NoBackoff(), 10)
        shop = Shop(sql, name, redis.Redis("127.0.0.1", proxy.port, retry=retry))
        follower = shop.follow()
        shop(f"XA START 'a'; {ADD_ZOE}; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'")
        shop("DELETE FROM users WHERE id = 1")
        follower.run_pending()
        assert shop.forgotten() == ANN | ZOE
    assert proxy.lost >= {each.sha for each in vars(ledger).values() if isinstance(each, Script)}


@on_mariadb
def test_paired_cache_must_be_where_the_invalidator_deletes(start_server, sql, name):
    port = start_server().port
    shop = Shop(sql, name, redis.Redis("127.0.0.1", port))
    with pytest.raises(BinlogError, match="another server or database"):
        shop.follow((Cache(redis.Redis("127.0.0.1", port, db=1), name), user_id))
    follower = shop.follow((Cache(redis.Redis("localhost", port), name), user_id))
    shop("DELETE FROM users WHERE id = 1")
    follower.run_pending()
    assert shop.forgotten() == {1}


def test_log_goes_on_after_the_database_crashes(mariadb, name):
    shop = Shop(mariadb, name, russet.Redis())
    follower = shop.follow()
    shop("DELETE FROM users WHERE id = 1")
    mariadb.kill()
    mariadb.start("--binlog-checksum=NONE")
    shop(ADD_ZOE)
    follower.run_pending()
    assert shop.forgotten() == ANN | ZOE


def test_follower_that_another_displaces_says_so_and_empties_nothing(shop):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        try:
            displaced = pool.submit(shop.follow().run, stop)
            shop(ADD_ZOE)
            eventually(lambda: shop.forgotten() == ZOE)
            pool.submit(shop.follower().run, stop)
            eventually(displaced.done)
        finally:
            stop.set()
    with pytest.raises(BinlogError, match="another reader of the binlog has server_id 7"):
        displaced.result()
    assert shop.forgotten() == ZOE


def test_checksums_may_come_and_go(shop, set_global):
    follower = shop.follow()
    set_global("binlog_checksum", "NONE")
    shop("DELETE FROM users WHERE id = 1")
    follower.run_pending()
    set_global("binlog_checksum", "CRC32")
    shop(ADD_ZOE)
    follower.run_pending()
    assert shop.forgotten() == ANN | ZOE


def test_position_that_release_0_1_saved_is_resumed(shop):
    shop.fill()
    file, offset, *_ = shop("SHOW BINARY LOGS")[-1]
    shop.client.set(
        position_key(shop), json.dumps({"server_id": 1, "file": file, "offset": offset})
    )
    shop(ADD_ZOE)
    shop.follower().run_pending()
    assert shop.forgotten() == ZOE


@on_mariadb
def test_position_that_redis_lost_is_remembered_or_else_caches_are_emptied(shop):
    follower = shop.follow()
    shop.client.delete(position_key(shop))
    shop(ADD_ZOE)
    follower.run_pending()
    assert shop.forgotten() == ZOE
    shop.client.delete(position_key(shop))
    shop.follower().run_pending()
    assert shop.forgotten() == ZOE | IDS


@pytest.mark.parametrize("cause", ["purged", "reset", "another server"])
def test_lost_position_empties_everything_once(shop, sql, set_global, cause):
    follower = shop.follow()
    if cause == "purged":
        purge(sql)
    elif cause == "reset":
        sql("RESET MASTER" if sql.kind == "mariadb" else "RESET BINARY LOGS AND GTIDS")
    else:
        set_global("server_id", 2)
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING
    shop.fill()
    shop(ADD_ZOE)
    follower.run_pending()
    assert shop.forgotten() == ZOE


def test_new_file_of_the_same_name_is_not_resumed(shop):
    shop.follow()
    position = json.loads(shop.client.get(position_key(shop)))
    shop.client.set(position_key(shop), json.dumps(position | {"begun": position["begun"] - 1}))
    shop.follower().run_pending()
    assert shop.forgotten() == EVERYTHING


def test_purged_position_without_a_handler_is_an_error_with_a_way_out(shop, sql):
    follower = shop.follow(email_key, on_unmapped=None)
    purge(sql)
    with pytest.raises(BinlogError, match=r"purged.*skip_to_end"):
        follower.run()
    follower.skip_to_end()
    shop(ADD_ZOE)
    follower.run_pending()
    assert shop.forgotten() == {"email:zoë@c"}


@pytest.mark.parametrize(
    ("setting", "wrong", "right"),
    [
        ("binlog_format", "MIXED", "ROW"),
        ("binlog_row_image", "MINIMAL", "FULL"),
        ("binlog_row_metadata", "MINIMAL", "FULL"),
    ],
)
def test_wrong_setting_is_named(shop, set_global, setting, wrong, right):
    set_global(setting, wrong)
    with pytest.raises(BinlogError, match=f"{setting} must be '{right}', not '{wrong}'"):
        shop.follower().run()


def test_database_that_is_left_out_of_the_log_is_refused(sql, shop):
    shop("CREATE DATABASE $db_2; CREATE TABLE $db_2.teams (id INT PRIMARY KEY)")
    shop("INSERT INTO $db_2.teams VALUES (1), (2)")
    shop("ALTER TABLE users ADD FOREIGN KEY (team) REFERENCES $db_2.teams (id) ON DELETE CASCADE")
    try:
        sql.restart(f"--binlog-ignore-db={shop.database}")
        with pytest.raises(BinlogError, match=f"binlog-ignore-db leaves {shop.table} out"):
            shop.follower().run()
        sql.restart(f"--binlog-do-db={shop.database}")
        with pytest.raises(BinlogError, match=r"binlog-do-db leaves \w+\.teams out"):
            shop.follower().run()
    finally:
        sql.restart()


def test_replica_that_does_not_log_its_sources_changes_is_refused(mariadb, databases, name):
    source = Shop(databases("mariadb"), name, russet.Redis())
    mariadb("SET GLOBAL server_id = 2")
    mariadb.replicate(source.sql, source.account())
    with pytest.raises(BinlogError, match="log_slave_updates must be 'ON'"):
        source.follower(connection=mariadb.connection).run_pending()


def test_names_match_in_any_case_where_the_server_ignores_it(mariadb, name):
    mariadb.restart("--lower-case-table-names=1")
    shop = Shop(mariadb, name, russet.Redis())
    shop.table = shop.table.title()
    follower = shop.follow()
    shop(ADD_ZOE)
    follower.run_pending()
    assert shop.forgotten() == ZOE
    shop("TRUNCATE USERS")
    follower.run_pending()
    assert shop.handled == [shop.table]


@pytest.mark.parametrize(("table", "error"), [("Users", "case matters"), ("v", "is a view")])
def test_name_that_the_log_will_never_hold_is_refused(shop, table, error):
    shop("CREATE VIEW v AS SELECT * FROM users")
    shop.table = f"{shop.database}.{table}"
    with pytest.raises(BinlogError, match=error):
        shop.follower().run()


@pytest.mark.parametrize(
    "settings",
    [
        {"cursorclass": pymysql.cursors.DictCursor},
        {"cursorclass": pymysql.cursors.SSDictCursor},
        {"charset": "latin1", "use_unicode": False, "conv": {}, "defer_connect": True},
        {"database": "dropped", "autocommit": False},
    ],
)
def test_applications_own_connection_settings_work(shop, sql, settings):
    follower = shop.follow(connection=sql.connection | settings)
    shop(ADD_ZOE)
    follower.run_pending()
    assert shop.forgotten() == ZOE


def test_password_and_replication_privileges_are_enough(shop):
    shop("CREATE TABLE other (id INT); INSERT INTO other VALUES (1)")
    follower = shop.follow(connection=shop.account(), on_unmapped=None)
    shop("UPDATE other SET id = 2; DELETE FROM other; DELETE FROM users WHERE id = 1")
    follower.run_pending()
    assert shop.forgotten() == ANN


@on_mysql
def test_log_with_gtids_is_followed(shop, set_global):
    follower = shop.follow()
    set_global("enforce_gtid_consistency", "ON")
    for mode in "OFF_PERMISSIVE", "ON_PERMISSIVE", "ON":
        set_global("gtid_mode", mode)
    shop(f"DELETE FROM users WHERE id = 1; SET gtid_next = 'AUTOMATIC:tag'; {ADD_ZOE}")
    follower.run_pending()
    assert shop.forgotten() == ANN | ZOE


@on_mariadb
def test_function_that_raises_loses_no_change(shop):
    follower = shop.follow(lambda row: 1 / 0)
    shop(ADD_ZOE)
    with pytest.raises(ZeroDivisionError):
        follower.run()
    shop.follower().run_pending()
    assert shop.forgotten() == ZOE


@on_mariadb
def test_paired_function_gives_keys_or_redis_keys_of_its_cache_alone(shop):
    cache = shop.cache
    follower = shop.follow([(cache, lambda row: [cache.redis_key(1)]), (cache, lambda row: None)])
    shop(ADD_ZOE)
    follower.run_pending()
    assert shop.forgotten() == {1}
    shop("DELETE FROM users")
    with pytest.raises(ValueError, match="a function of their own"):
        shop.follower((cache, lambda row: [cache.redis_key(row["id"]), *EMAILS])).run_pending()


async def asynchronous(table): ...


@pytest.mark.parametrize(
    ("keys", "options", "error"),
    [
        ({}, {}, "at least one table"),
        ({"users": email_key}, {}, "database.table"),
        ({"shop.": email_key}, {}, "database.table"),
        ({"shop.users": "id"}, {}, "must be a function"),
        ({"shop.users": []}, {}, "must be a function"),
        ({"shop.users": (russet.Redis(), user_id)}, {}, "must be a function"),
        ({"shop.users": email_key}, {"on_unmapped": asynchronous}, "plain function"),
    ],
)
def test_bad_arguments_are_refused(keys, options, error):
    with pytest.raises((TypeError, ValueError), match=error):
        BinlogInvalidator(Invalidator(russet.Redis()), {}, keys, server_id=7, **options)
