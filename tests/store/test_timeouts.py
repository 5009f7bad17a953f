import pytest

from russet.store.timeouts import what_remains


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (b"BLPOP a b 5", (3, b"3.000")),
        (b"blmove a b LEFT RIGHT 0.5", (5, b"0.001")),
        (b"BZMPOP 2.5 1 z MIN", (1, b"0.500")),
        (b"XREAD COUNT 1 BLOCK 5000 STREAMS s 0", (4, b"3000")),
        (b"XREADGROUP GROUP block streams BLOCK 100 STREAMS s >", (5, b"1")),
        (b"XREAD STREAMS block 5000", None),
        (b"BLPOP a 0", None),
        (b"BLPOP a -1", None),
        (b"BLPOP a inf", None),
        (b"BLPOP", None),
        (b"GET 5", None),
    ],
)
def test_what_remains_after_two_seconds(request_, expected):
    assert what_remains(request_.split(), 2) == expected
