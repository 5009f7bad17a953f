from pathlib import Path

import pytest

import russet
from russet.types.viewers import all_viewers
from tests.support.cases import check_queries
from tests.support.wire import OK, Error

HERE = Path(__file__).parent
LAST = 2**64 - 2
ELEMENTS = ["", "short", "eight888", -7, 2**61, "2.5", "0.1", "-0.0", "1.50", "1e3", "x" * 2000]
EXPRESSIONS = r"""
    ) () (|a) *a a** a*?* a+?? a{ a{} a{,} a{,2}b ^a{1}{2}$ a{2}* a{2}?b {1} } a{1,2,3} ^a{0}$ a^
    \ \D ^\w$ \S \b \Ba \<b a\> \t \x \x41 \x{e9} \x{100} \x{g} \0 \1 (a)\2 \Qa.\E \Q*\E* \A \{
    [] []] [^]] [a-] [-a] [a-b-c] [\d] [[:foo:]] [[:alpha:] [[.a.]] [[:alpha:]-z] [--a] [[:space:]]
    (?i)a (?-i)a (?#x)a (?# (?n)a.b a.b (?U)a (?x)a (?i)) (?i)[^a] a(?i)b|A ^((?i)a)$
    [[:punct:]] [[:print:]] [[:cntrl:]] [^[:upper:]] [A-b] (a{255}){2} (a|b)*a(a|b){20}
"""


def info(client, key="a"):
    words = client("ARINFO", key, "FULL")
    return {
        name.decode(): float(value) for name, value in zip(words[::2], words[1::2], strict=True)
    }


def grep(client, *words):
    return client("ARGREP", "a", "-", "+", *words)


def test_a_file_from_redis_loads_and_answers_as_redis_does(tmp_path):
    check_queries(HERE / "redis-8.8.0-arrays.rdb", tmp_path)


@pytest.mark.parametrize("cursor", [0, 7, LAST + 1])
def test_payloads_and_digests_are_those_of_redis(client, start_server, cursor):
    requests = [["ARSET", "a", 3, *ELEMENTS], ["ARSET", "a", 9000, "far"], ["ARSEEK", "a", cursor]]
    requests += [["CONFIG", "SET", "rdbcompression", "no"], ["DUMP", "a"]]
    with start_server("redis").client() as redis:
        *_, payload = redis.pipeline(requests)
        assert client.pipeline(requests)[-1] == payload
        assert client("RESTORE", "b", 0, payload) == redis("RESTORE", "b", 0, payload) == OK
        assert client("DUMP", "b") == payload
        assert client.connection.engine.keyspace.digest().hex() == redis("DEBUG", "DIGEST")


def test_the_digest_of_a_vast_array_tells_indexes_apart(client):
    client.pipeline([["ARSET", "a", LAST, "x"], ["ARSET", "b", LAST - 1, "x"]])
    assert client.connection.db.full_digest_of(b"a") != client.connection.db.full_digest_of(b"b")


@pytest.mark.parametrize(
    "body",
    [
        b"\0\0",
        b"\x01\x02\0\x03\x01a",
        b"\x01\0\0\x04\x01a",
        b"\x01\0\0\x03\x08eight888",
        b"\x01\0\x81" + b"\xff" * 8 + b"\x03\x01a",
        b"\x01\x01\x81" + b"\xff" * 8 + b"\0\x03\x01a",
        b"\x81\x7f" + b"\xff" * 7 + b"\0\0\x03\x01a",
    ],
    ids=["empty", "cursor mark", "element mark", "short string", "index", "cursor", "count"],
)
def test_a_damaged_payload_is_refused(client, body):
    frame = b"\x0e\0" + bytes(8)
    assert client("RESTORE", "sound", 0, b"\x1c\x01\0\0\x03\x01a" + frame) == OK
    assert client("RESTORE", "a", 0, b"\x1c" + body + frame) == Error("ERR Bad data format")


def test_gaps_take_no_memory(client):
    for number in range(1000):
        client("ARSET", "a", number << 20, number)
    assert client("MEMORY", "USAGE", "a") < 16_000
    assert client("AROP", "a", 0, LAST, "USED") == client("ARDELRANGE", "a", LAST, 0) == 1000


def test_the_settings_decide_when_a_slice_is_dense(client):
    settings = ["array-slice-size", 256, "array-sparse-kmax", 3, "array-sparse-kmin", 1]
    assert client("CONFIG", "SET", *settings) == OK
    client("ARMSET", "a", 0, "a", 1, "b", 200, "c", 256, "d")
    assert info(client).items() >= {"slices": 2, "dense-slices": 0, "avg-sparse-size": 2}.items()
    client("ARSET", "a", 2, "e")
    dense = {"dense-slices": 1, "avg-dense-size": 256, "avg-dense-fill": 4 / 256}
    assert info(client).items() >= {**dense, "directory-size": 3, "slice-size": 256}.items()
    client("ARDEL", "a", 0, 1)
    assert info(client)["dense-slices"] == 1
    client("ARDEL", "a", 2)
    assert info(client).items() >= {"sparse-slices": 2, "dense-slices": 0}.items()


@pytest.mark.parametrize(
    ("name", "value"),
    [("array-slice-size", 5000), ("array-sparse-kmax", 5), ("array-sparse-kmin", 10)],
)
def test_settings_are_refused_as_in_redis(client, reference, name, value):
    before = client("CONFIG", "GET", name)
    assert client("CONFIG", "SET", name, value) == reference("CONFIG", "SET", name, value)
    assert client("CONFIG", "GET", name) == before


@pytest.mark.parametrize("expression", EXPRESSIONS.split())
def test_expressions_mean_what_they_do_in_redis(client, reference, expression):
    texts = b"|a|A|aa|aaa|ab|aB|b|a b|a\nb|a.|{|)|*a|\\|]|-|\xe9|\xc9|1|_|\t|\x0b|d".split(b"|")
    requests = [["ARSET", "a", 0, *texts]]
    requests += [["ARGREP", "a", 0, 99, "RE", expression, *case] for case in ([], ["NOCASE"])]
    assert client.pipeline(requests) == reference.pipeline(requests)


@pytest.mark.parametrize("expression", ["^(a+)+$", "^(a|aa)*b", "(.*a){30}b", "(a?){200}a{200}b"])
def test_no_expression_takes_exponential_time(client, expression):
    client("ARSET", "a", 0, "a" * 3000 + "!")
    assert grep(client, "RE", expression) == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["RE", "((a{255}){255}){255}"], "too large"),
        (["RE", "(a{255}){100}"] * 250, "too large"),
        (["RE", "(" * 1000 + ")" * 1000], "Nested too deeply"),
        (["RE", "a" + "{1}" * 600], "Nested too deeply"),
        (["GLOB", "*" + "a" * 70_000], "too long"),
    ],
)
def test_a_pattern_beyond_the_limits_is_refused(client, words, cause):
    assert cause in grep(client, *words).text


def test_the_viewer_pages_through_an_array_that_ends_at_the_last_index():
    with russet.Redis() as client:
        client.execute_command("ARSET", "a", LAST - 199, *range(200))
        lines = list(all_viewers()["array"].read(client, b"a"))
    assert lines == [b"%d: %d" % (LAST - 199 + number, number) for number in range(200)]
