"""Changes that come with their rows, in every form that the servers log."""

import datetime
from decimal import Decimal

import pytest

from tests.patterns.binlog.shop import (
    ANN,
    BOB,
    EMAILS,
    EVERYTHING,
    ZOE,
    on_each,
    on_mariadb,
    on_mysql,
)
from tests.support.waiting import eventually

EDIT_ANN = "UPDATE users SET bio = REPEAT('y', 500) WHERE id = 1"
PREPARE = f"XA START '$db', 'b', 3; {EDIT_ANN}; XA END '$db', 'b', 3; XA PREPARE '$db', 'b', 3"


def logged_row(shop, columns, values):
    """A row of a new table, as a key function sees it."""
    rows = []
    shop(f"DROP TABLE users; CREATE TABLE users ({columns})")
    follower = shop.follow(lambda row: rows.append(dict(row)) or [])
    shop(f"SET sql_mode = '', time_zone = '+00:00'; INSERT INTO users VALUES ({values})")
    follower.run_pending()
    [row] = rows
    return row


@pytest.mark.parametrize(
    ("statement", "forgotten"),
    [
        ("INSERT INTO users (id, email) VALUES (3, 'zoë@c')", ZOE),
        ("UPDATE users SET email = 'zoë@c' WHERE id = 1", ANN | {"email:zoë@c"}),
        ("REPLACE INTO users (id, email) VALUES (2, 'zoë@c')", BOB | {"email:zoë@c"}),
        ("DELETE FROM users", ANN | BOB),
    ],
)
def test_old_and_new_rows_map_to_keys(shop, statement, forgotten):
    follower = shop.follow()
    shop(statement)
    follower.run_pending()
    assert shop.forgotten() == forgotten


@on_each(
    both=[
        f"SET binlog_row_image = NOBLOB; {EDIT_ANN}",
        f"XA START 'a'; {EDIT_ANN}; XA END 'a'; XA COMMIT 'a' ONE PHASE",
        f"{PREPARE}; XA COMMIT '$db', 'b', 3",
        f"CREATE TABLE t (a INT); CREATE TRIGGER t AFTER INSERT ON t FOR EACH ROW {EDIT_ANN};"
        "INSERT INTO t VALUES (1)",
        "UPDATE users SET bio = REPEAT('y', 60000) WHERE id = 1",
    ],
    mysql=[
        f"SET binlog_transaction_compression = ON; {EDIT_ANN}",
        f"SET binlog_transaction_compression = ON; {PREPARE}; XA COMMIT '$db', 'b', 3",
        f"SET binlog_rows_query_log_events = ON; {EDIT_ANN}",
    ],
)
def test_writers_session_does_not_hide_a_row(shop, script):
    follower = shop.follow()
    shop(script)
    follower.run_pending()
    assert shop.forgotten() == ANN


def test_compression_may_be_turned_on_while_following(shop, sql, set_global, keep_running):
    keep_running(shop.follow())
    shop("DELETE FROM users WHERE id = 2")
    eventually(lambda: shop.forgotten() == BOB)
    set_global("log_bin_compress" if sql.kind == "mariadb" else "binlog_transaction_compression", 1)
    shop(EDIT_ANN)
    eventually(lambda: shop.forgotten() == ANN | BOB)
    shop(f"TRUNCATE /* {'long enough to compress ' * 20} */ users")
    eventually(lambda: shop.forgotten() == EVERYTHING)


@pytest.mark.parametrize("statement", [EDIT_ANN, "DELETE FROM users WHERE id = 1"])
def test_minimal_image_sweeps_only_for_the_function_that_misses_a_column(shop, statement):
    follower = shop.follow()
    shop(f"SET binlog_row_image = MINIMAL; {statement}")
    follower.run_pending()
    assert shop.forgotten() == {1} | EMAILS


@pytest.mark.parametrize("image", ["FULL", "MINIMAL", "NOBLOB"])
@pytest.mark.parametrize("statement", [EDIT_ANN, "DELETE FROM users WHERE id = 1"])
def test_key_may_come_from_a_virtual_column(shop, image, statement):
    shop("ALTER TABLE users ADD tag VARCHAR(99) AS (CONCAT('email:', email)) VIRTUAL")
    follower = shop.follow(lambda row: row["tag"])
    shop(f"SET binlog_row_image = {image}; {statement}")
    follower.run_pending()
    assert shop.forgotten() == (EMAILS if image == "MINIMAL" else {"email:ann@a"})


@on_mariadb
def test_missing_column_is_noticed_though_the_function_hides_that(shop):
    def forgiving(row):
        try:
            return f"email:{row.get('email')}"
        except Exception:
            return []

    follower = shop.follow(forgiving)
    shop(f"SET binlog_row_image = MINIMAL; {EDIT_ANN}")
    follower.run_pending()
    assert shop.forgotten() == EMAILS


@on_mysql
@pytest.mark.parametrize(("column", "forgotten"), [("id", {1}), ("same", {1}), ("doc", {1, 2, 3})])
def test_partial_json_matters_only_to_a_function_that_reads_it(shop, column, forgotten):
    document = "JSON_OBJECT('a', REPEAT('x', 99), 'b', 1)"
    shop(
        "ALTER TABLE users ADD same JSON, ADD doc JSON;"
        f"UPDATE users SET same = '1', doc = {document}"
    )
    follower = shop.follow((shop.cache, lambda row: row[column] and row["id"]))
    shop(
        "SET binlog_row_value_options = PARTIAL_JSON;"
        "UPDATE users SET doc = JSON_SET(doc, '$.b', 2) WHERE id = 1"
    )
    follower.run_pending()
    assert shop.forgotten() == forgotten


def test_rows_without_column_names_are_swept(shop, set_global):
    follower = shop.follow()
    set_global("binlog_row_metadata", "MINIMAL")
    shop(EDIT_ANN)
    set_global("binlog_row_metadata", "FULL")
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING


@pytest.mark.parametrize(("verb", "forgotten"), [("COMMIT", ANN), ("ROLLBACK", set())])
def test_xa_takes_effect_when_it_commits_even_under_another_follower(shop, verb, forgotten):
    follower = shop.follow()
    shop(PREPARE)
    follower.run_pending()
    assert shop.forgotten() == set()
    shop.sql.end_xa(verb, f"'{shop.database}', 'b', 3")
    shop.follower().run_pending()
    assert shop.forgotten() == forgotten
    assert shop.client.keys("*:xa") == []


def test_long_xa_transaction_is_held_whole(shop):
    follower = shop.follow(lambda row: f"user:{row['id']}")
    keys = {f"user:{id}": "cached" for id in range(10, 260)}
    shop.client.mset(keys)
    inserts = ";".join(f"INSERT INTO users (id) VALUES ({id})" for id in range(10, 260))
    shop(f"XA START 'a'; {inserts}; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'")
    follower.run_pending()
    assert (shop.client.exists(*keys), shop.handled) == (0, [])


def test_xa_that_was_prepared_before_the_first_run_sweeps(shop):
    shop(PREPARE)
    follower = shop.follow()
    shop.sql.end_xa("COMMIT", f"'{shop.database}', 'b', 3")
    follower.run_pending()
    assert shop.forgotten() == EVERYTHING


def test_rows_hold_the_values_that_a_query_gives(shop):
    cases = [
        ("YEAR", "2026"),
        ("TINYINT", "-128"),
        ("BIT(3)", "NULL"),
        ("SMALLINT UNSIGNED", "65535"),
        ("MEDIUMINT", "-8388608"),
        ("BIGINT UNSIGNED", 2**64 - 1),
        ("DECIMAL(30, 12)", "-123456789012345678.000000000001"),
        ("DECIMAL(6, 2) UNSIGNED", "1.5"),
        ("FLOAT", "0.5"),
        ("DOUBLE", "-1e300"),
        ("INT", "-1"),
        ("POINT", "POINT(1, 2)"),
        ("BINARY(4)", "x'ff800000'"),
        ("CHAR(9)", "'😀'"),
        ("CHAR(255)", "REPEAT('é', 255)"),
        ("VARCHAR(9) CHARACTER SET latin1", "x'80819df1'"),
        ("VARCHAR(300) CHARACTER SET utf16", "'ж😀'"),
        ("TINYTEXT CHARACTER SET koi8r", "'ж'"),
        ("TEXT CHARACTER SET sjis", "'日本'"),
        ("LONGBLOB", "x'ff00fe'"),
        ("ENUM('Mr', 'Señor') CHARACTER SET latin1", "'Señor'"),
        ("ENUM('x', 'ж')", "'neither'"),
        ("DATE", "'2026-01-02'"),
        ("DATETIME", "'9999-12-31 23:59:59'"),
        ("DATETIME(3)", "'2026-01-02 03:04:05.678'"),
        ("TIMESTAMP(6) NULL", "'2026-01-02 03:04:05.000006'"),
        ("TIME", "'-838:59:59'"),
        ("TIME(1)", "'-00:00:01.5'"),
        ("TIME(4)", "'-12:00:00.0001'"),
        ("TIME(6)", "'100:02:03.456789'"),
    ]
    columns = ", ".join(f"c{number} {kind}" for number, (kind, _) in enumerate(cases))
    row = logged_row(shop, columns, ", ".join(str(value) for _, value in cases))
    assert [tuple(row.values())] == list(shop("SET time_zone = '+00:00'; SELECT * FROM users"))


def test_bits_sets_and_impossible_dates(shop):
    row = logged_row(
        shop, "a BIT(10), b SET('x', 'é', 'z'), c SET('x'), d DATE", "5, 'é,z', '', '0000-00-00'"
    )
    assert row == {"a": "0000000101", "b": {"é", "z"}, "c": None, "d": None}


@on_mysql
def test_json_of_mysql(shop):
    row = logged_row(shop, "a JSON", "JSON_OBJECT('k', JSON_ARRAY(1, 'x', 9.99, NULL))")
    assert row == {"a": {b"k": [1, b"x", Decimal("9.99"), None]}}


@on_mariadb
def test_types_of_mariadb(shop):
    row = logged_row(
        shop,
        "a UUID, b TEXT COMPRESSED, c VARCHAR(999) COMPRESSED, d JSON,e TEXT COLLATE uca1400_ai_ci",
        "'00112233-4455-6677-8899-aabbccddee00', REPEAT('é', 500), 'short', '[1]', 'ж'",
    )
    uuid = bytes.fromhex("00112233445566778899aabbccddee00")
    assert row == {"a": uuid, "b": "é" * 500, "c": "short", "d": "[1]", "e": "ж"}


@on_mariadb
def test_times_in_the_format_of_old_tables(shop, set_global):
    set_global("mysql56_temporal_format", 0)
    moment = datetime.datetime(2026, 1, 2, 3, 4, 5)
    row = logged_row(
        shop, "a DATETIME, b TIMESTAMP, c TIME", f"'{moment}', '{moment}', '-100:02:03'"
    )
    assert row == {"a": moment, "b": moment, "c": -datetime.timedelta(hours=100, seconds=123)}


@on_mariadb
@pytest.mark.parametrize("kind", ["TIME(6)", "DATETIME(2)", "TIMESTAMP(3) NULL"])
def test_old_times_with_fractions_do_not_mislead(shop, set_global, kind):
    set_global("mysql56_temporal_format", 0)
    shop(f"ALTER TABLE users ADD odd {kind} DEFAULT '2026-01-02 03:04:05.5' FIRST")
    follower = shop.follow()
    shop(EDIT_ANN)
    follower.run_pending()
    assert shop.forgotten() >= ANN


@on_each(
    both=[
        "odd DATE DEFAULT '2024-02-31'",
        "odd DATETIME DEFAULT '2024-00-00 01:02:03'",
        "odd VARCHAR(3) CHARACTER SET swe7 DEFAULT 'a'",
        "odd VARCHAR(3) CHARACTER SET cp1250 DEFAULT x'81'",
        "odd INT AS (1 + 1) VIRTUAL",
        "odd INT INVISIBLE DEFAULT 1",
    ],
    mariadb=["odd INET6 DEFAULT '::1'", "odd BLOB UNIQUE"],
    mysql=[
        "odd JSON NOT NULL",
        "odd JSON DEFAULT (JSON_ARRAY(SEC_TO_TIME(90000), NOW()))",
        "odd JSON DEFAULT ('[1, 2]') FIRST, ADD INDEX ((CAST(odd AS UNSIGNED ARRAY))), ADD z INT",
        "odd JSON DEFAULT ('[\"a\"]') FIRST, ADD INDEX ((CAST(odd AS CHAR(9) ARRAY))), ADD z INT",
        "odd INT FIRST, ADD INDEX ((LOWER(email))), ADD z INT",
    ],
)
def test_column_that_no_function_reads_stops_nothing(shop, script):
    mode = "SET sql_mode = 'ALLOW_INVALID_DATES'"
    shop(f"{mode}; ALTER TABLE users ADD {script} FIRST")
    follower = shop.follow(on_unmapped=None)
    shop(f"{mode}; {EDIT_ANN}")
    follower.run_pending()
    assert shop.forgotten() == ANN
