"""Changes that come without their rows."""

import pytest

from russet.patterns import Cache
from russet.patterns.mysql import BinlogError
from tests.patterns.binlog.shop import (
    ANN,
    EMAILS,
    EVERYTHING,
    IDS,
    Shop,
    on_each,
    on_mariadb,
    user_id,
)
from tests.patterns.databases import running_database
from tests.support.waiting import eventually

AS_STATEMENT = "SET binlog_format = STATEMENT"
OTHER = "CREATE TABLE other (id INT PRIMARY KEY)"
TRIGGER = f"{OTHER}; CREATE TRIGGER t AFTER INSERT ON other FOR EACH ROW DELETE FROM users"
TEAMS = (
    "CREATE TABLE firms (id INT PRIMARY KEY); INSERT INTO firms VALUES (1);"
    "CREATE TABLE teams (id INT PRIMARY KEY, motto TEXT, firm INT,"
    " FOREIGN KEY (firm) REFERENCES firms (id) ON DELETE CASCADE ON UPDATE CASCADE);"
    "INSERT INTO teams VALUES (1, '', 1), (2, '', 1)"
)
LINK = "ALTER TABLE users ADD CONSTRAINT link FOREIGN KEY (team) REFERENCES teams (id)"
CASCADE = f"{TEAMS}; {LINK} ON DELETE CASCADE ON UPDATE CASCADE"


@on_each(
    both=[
        "TRUNCATE users",
        "USE mysql; -- nightly\n truncate table `$db` . `users`",
        "/*!50000 TRUNCATE users */",
        'SET sql_mode = ANSI_QUOTES; TRUNCATE "users"',
        f"{OTHER}; DROP TABLE IF EXISTS other, users",
        "DROP DATABASE $db",
        "ALTER TABLE users DROP bio",
        "ALTER TABLE users ADD index$x INT",
        "ALTER TABLE users ADD INDEX (email), MODIFY team TINYINT",
        "ALTER TABLE users RENAME TO gone",
        "CREATE TABLE fresh LIKE users; RENAME TABLE users TO gone, fresh TO users",
        "CREATE TABLE parts LIKE users; ALTER TABLE parts PARTITION BY HASH (id);"
        "ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE users",
        f"{AS_STATEMENT}; UPDATE users SET bio = ''",
        f"{AS_STATEMENT}; INSERT IGNORE users (id) VALUES (3)",
        f"{AS_STATEMENT}; DELETE u FROM users u WHERE id = 1",
        "SET binlog_format = MIXED; DELETE FROM users WHERE id = 1",
        f"{AS_STATEMENT}; XA START 'a'; DELETE FROM users; XA END 'a';"
        "XA PREPARE 'a'; XA COMMIT 'a'",
        f"CREATE VIEW v AS SELECT * FROM users; {AS_STATEMENT}; DELETE FROM v",
        f"CREATE VIEW v AS SELECT * FROM users; {AS_STATEMENT}; DELETE FROM v; DROP VIEW v",
        f"{TRIGGER}; {AS_STATEMENT}; INSERT INTO other VALUES (1)",
        f"{TRIGGER}; {AS_STATEMENT}; INSERT INTO other VALUES (1); DROP TABLE other",
        f"CREATE PROCEDURE p() DELETE FROM users; {AS_STATEMENT}; CALL p()",
    ],
    mariadb=[
        "CREATE OR REPLACE TABLE users (id INT)",
        "CREATE OR REPLACE TABLE users SELECT 5 id, 'e' email",
        "CREATE OR REPLACE DATABASE $db",
        "ALTER IGNORE TABLE users ADD UNIQUE (team)",
        "SET STATEMENT max_statement_time = 99 FOR TRUNCATE users",
    ],
    mysql=[
        f"{AS_STATEMENT}; WITH c AS (SELECT 1 i) UPDATE users, c SET bio = '' WHERE id = i",
        f"SET binlog_transaction_compression = ON; {AS_STATEMENT}; DELETE FROM users",
    ],
)
def test_change_without_rows_empties_the_cache_and_calls_the_handler(shop, script):
    follower = shop.follow()
    shop(script)
    follower.run_pending()
    assert (shop.forgotten(), set(shop.handled)) == (EVERYTHING, {shop.table})


@pytest.mark.parametrize(
    "script",
    [
        "ALTER TABLE gone RENAME users",
        "ALTER TABLE gone ADD age INT, RENAME AS users",
        "RENAME TABLE gone TO users",
        f"{AS_STATEMENT}; CREATE TABLE users SELECT * FROM gone",
    ],
)
def test_table_that_arrives_with_rows_sweeps(shop, script):
    shop("RENAME TABLE users TO gone")
    follower = shop.follow()
    shop(script)
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING


def test_function_and_load_data_in_statement_format(shop, set_global, tmp_path):
    set_global("local_infile", 1)
    (tmp_path / "rows").write_text("3\n")
    shop.sql(
        f"CREATE FUNCTION {shop.database}.f() RETURNS INT DETERMINISTIC "
        "BEGIN DELETE FROM users; RETURN 1; END"
    )
    for statement in "DO f()", f"LOAD DATA LOCAL INFILE '{tmp_path}/rows' INTO TABLE users (id)":
        follower = shop.follow()
        shop(f"{AS_STATEMENT}; {statement}", local_infile=True)
        follower.run_pending()
        assert shop.forgotten() == EVERYTHING


@on_each(
    both=["TRUNCATE señores", "DROP TABLE señores"],
    mariadb=["CREATE OR REPLACE TABLE señores SELECT 5 id, 'e' email"],
)
def test_table_is_recognised_in_the_writers_character_set(shop, script):
    shop("RENAME TABLE users TO señores")
    shop.table = f"{shop.database}.señores"
    follower = shop.follow()
    shop(script, charset="latin1")
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING


@on_each(
    both=[
        "CREATE INDEX i ON users (email); DROP INDEX i ON users",
        "ALTER TABLE users ADD INDEX i (email, team); ALTER TABLE users DROP INDEX i",
        "ANALYZE TABLE users; OPTIMIZE TABLE users; FLUSH TABLES users",
        "CREATE TABLE copy LIKE users; TRUNCATE copy; ALTER TABLE copy ADD users INT;"
        "DROP TABLE copy",
        "CREATE DATABASE $db_2; USE $db_2; CREATE TABLE users (a INT); DROP DATABASE $db_2",
        "CREATE TABLE IF NOT EXISTS users (id INT); CREATE VIEW v AS SELECT * FROM users",
        f"{OTHER}; {AS_STATEMENT}; INSERT INTO other SELECT id FROM users /* users */",
        f"{OTHER}; ALTER TABLE other RENAME COLUMN id TO users",
        "CREATE TEMPORARY TABLE users (id INT); DROP TEMPORARY TABLE users",
        "CREATE USER $db; GRANT SELECT ON users TO $db; DROP USER $db",
    ]
)
def test_statement_that_changes_no_followed_row_stops_nothing(shop, script):
    follower = shop.follow(on_unmapped=None)
    shop(script)
    follower.run_pending()
    assert shop.forgotten() == set()


@pytest.mark.parametrize(
    ("grants", "forgotten"), [([], EVERYTHING), (["SELECT, SHOW VIEW, TRIGGER ON *.*"], set())]
)
def test_any_statement_counts_for_a_user_who_cannot_see_triggers(shop, grants, forgotten):
    shop(OTHER)
    follower = shop.follow(connection=shop.account(*grants))
    shop(f"{AS_STATEMENT}; INSERT INTO other VALUES (1)")
    follower.run_pending()
    assert shop.forgotten() == forgotten


@pytest.mark.parametrize(
    ("schema", "script"),
    [
        (CASCADE, "DELETE FROM teams WHERE id = 1"),
        (CASCADE, "UPDATE teams SET id = 5 WHERE id = 1"),
        (CASCADE, "REPLACE INTO teams VALUES (1, 'new', 1)"),
        (CASCADE, "DELETE FROM firms"),
        (CASCADE, f"{AS_STATEMENT}; DELETE FROM firms"),
        (CASCADE, "SET binlog_row_image = MINIMAL; UPDATE teams SET id = 5 WHERE id = 1"),
        (CASCADE, "DELETE FROM teams; RENAME TABLE teams TO squads"),
        (CASCADE, "DELETE FROM firms; ALTER TABLE teams DROP FOREIGN KEY teams_ibfk_1"),
        (f"{TEAMS}; {LINK} ON DELETE SET NULL", "DELETE FROM firms"),
        (
            "ALTER TABLE users ADD FOREIGN KEY (team) REFERENCES users (id) ON DELETE CASCADE",
            "DELETE FROM users WHERE id = 1",
        ),
    ],
)
def test_cascade_sweeps(shop, schema, script):
    shop(schema)
    follower = shop.follow()
    shop(script)
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING


@pytest.mark.parametrize(
    ("schema", "script"),
    [
        (CASCADE, "UPDATE teams SET motto = 'new'; INSERT INTO teams VALUES (3, '', 1)"),
        (CASCADE, "SET binlog_row_image = MINIMAL; UPDATE teams SET motto = 'new'"),
        (CASCADE, "UPDATE firms SET id = 2"),
        (CASCADE, "SET foreign_key_checks = 0; DELETE FROM teams"),
        (f"{TEAMS}; {LINK}; INSERT INTO teams VALUES (3, '', 1)", "DELETE FROM teams WHERE id = 3"),
    ],
)
def test_change_that_cannot_cascade_stops_nothing(shop, schema, script):
    shop(schema)
    follower = shop.follow(connection=shop.account("REFERENCES ON $db.*"), on_unmapped=None)
    shop(script)
    follower.run_pending()
    assert shop.forgotten() == set()


def test_cascade_sweeps_for_a_user_who_cannot_see_foreign_keys(shop, caplog):
    shop(CASCADE)
    follower = shop.follow(connection=shop.account())
    shop("DELETE FROM firms")
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING
    assert f"REFERENCES privilege on {shop.table}" in caplog.text


def test_cascade_on_a_replica_sweeps_for_such_a_user_too(shop, sql):
    shop(CASCADE)
    account = shop.account()
    with running_database(sql.kind, "--server-id=2", "--log-slave-updates") as replica:
        copy = Shop(replica, shop.name, shop.client)
        copy(CASCADE)
        follower = copy.follow(connection=copy.account())
        replica.replicate(sql, account)
        shop("DELETE FROM firms")
        eventually(lambda: not copy("SELECT * FROM users"))
        follower.run_pending()
    assert shop.forgotten() == EVERYTHING


def test_foreign_keys_are_read_whatever_the_sessions_sql_mode(shop, sql):
    shop(CASCADE)
    follower = shop.follow(connection=sql.connection | {"init_command": "SET sql_mode = ANSI"})
    shop("DELETE FROM teams")
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING


@on_mariadb
def test_delete_from_a_versioned_table_cascades(shop):
    shop(f"{TEAMS}; ALTER TABLE teams ADD SYSTEM VERSIONING; {LINK} ON DELETE CASCADE")
    follower = shop.follow()
    shop("DELETE FROM teams")
    follower.run_pending()
    assert (shop("SELECT * FROM users"), shop.forgotten()) == ((), EVERYTHING)


def test_foreign_key_may_be_added_while_following(shop, keep_running):
    shop(TEAMS)
    keep_running(shop.follow())
    shop("DELETE FROM users WHERE id = 1")
    eventually(lambda: shop.forgotten() == ANN)
    shop(f"{LINK} ON DELETE CASCADE")
    eventually(lambda: shop.forgotten() == EVERYTHING)
    shop.fill()
    shop("DELETE FROM teams")
    eventually(lambda: shop.forgotten() == EVERYTHING)


def test_without_a_handler_it_stops_at_the_change_until_one_is_given(shop):
    follower = shop.follow(on_unmapped=None)
    shop("TRUNCATE users")
    for run in follower.run, follower.run_pending:
        with pytest.raises(BinlogError, match=rf"{shop.table}.*TRUNCATE.*on_unmapped"):
            run()
    assert shop.forgotten() == IDS
    shop.follower().run_pending()
    assert shop.forgotten() == EVERYTHING


@on_mariadb
def test_handler_that_fails_is_called_again(shop):
    follower = shop.follow(on_unmapped=lambda table: 1 / 0)
    shop("TRUNCATE users")
    with pytest.raises(ZeroDivisionError):
        follower.run()
    shop.follower().run_pending()
    assert shop.forgotten() >= EMAILS


@on_mariadb
def test_caches_alone_need_no_handler_and_others_are_left(shop):
    other = Cache(shop.client, "other")
    other.get(1, lambda: "cached")
    follower = shop.follow((shop.cache, user_id), on_unmapped=None)
    shop("TRUNCATE users")
    follower.run_pending()
    assert (shop.forgotten(), other.get(1, lambda: "loaded")) == (IDS, "cached")


@on_mariadb
def test_bloom_filter_does_not_hide_rows_that_came_unseen(shop):
    cache = Cache(shop.client, "filtered", bloom_capacity=100)
    follower = shop.follow((cache, user_id))
    cache.fill_bloom([1, 2])
    shop("TRUNCATE users")
    follower.run_pending()
    assert cache.get(3, lambda: "loaded") is None
    shop(f"{AS_STATEMENT}; INSERT INTO users (id) VALUES (3)")
    follower.run_pending()
    assert cache.get(3, lambda: "loaded") == "loaded"
