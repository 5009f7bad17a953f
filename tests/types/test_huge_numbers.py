"""A count or an offset is never trusted as a size to allocate, or as a number of steps to take."""

import pytest

from tests.support.wire import Error

DATA = [
    *("SADD set a b", "HSET hash f v", "ZADD zset 1 a", "RPUSH list a b", "SET text abc"),
    *("XADD stream 1 f v", "XGROUP CREATE stream group 0", "GEOADD places 0 0 a"),
]
LARGEST = (2**63 - 1, 2**62 - 1, 2**40)

REFUSED = [
    *("SRANDMEMBER set -{}", "HRANDFIELD hash -{} WITHVALUES", "ZRANDMEMBER zset -{} WITHSCORES"),
    *("SETRANGE text {} x", "SETBIT text {} 1", "BITFIELD text SET u8 #{} 1"),
    *("BF.RESERVE filter 0.01 {}", "BF.INSERT filter CAPACITY {} ITEMS a"),
    *("CF.RESERVE filter {}", "CMS.INITBYDIM sketch {} 1000", "TOPK.RESERVE top {}"),
    *("TDIGEST.CREATE digest COMPRESSION {}", "TDIGEST.MERGE digest {} a"),
    *("ZUNION {} zset", "SINTERCARD {} set", "HTTL hash FIELDS {} f", "XDELEX stream IDS {} 1"),
    *("ACL GENPASS {}", "EVAL return(unpack({{}},1,{}%2^30+2^20)) 0"),
]
BOUNDED_BY_THE_DATA = [
    *("SRANDMEMBER set {}", "HRANDFIELD hash {}", "ZRANDMEMBER zset {}", "SPOP set {}"),
    *("LPOP list {}", "LMPOP 1 list LEFT COUNT {}", "ZPOPMIN zset {}", "LRANGE list 0 {}"),
    *("SCAN 0 COUNT {}", "HSCAN hash 0 COUNT {}", "LPOS list a COUNT {}", "GETRANGE text 0 {}"),
    *("SORT list ALPHA LIMIT 1 {}", "ZRANGE zset 0 9 BYSCORE LIMIT 0 {}", "SLOWLOG GET {}"),
    *("XRANGE stream - + COUNT {}", "XREADGROUP GROUP group me COUNT {} STREAMS stream >"),
    *("GEOSEARCH places FROMLONLAT 0 0 BYRADIUS 1 km COUNT {}", "LCS text text IDX MINMATCHLEN {}"),
]


@pytest.fixture(autouse=True)
def data(client):
    client.pipeline(map(str.split, DATA))


@pytest.mark.parametrize("line", REFUSED)
def test_what_could_not_be_held_is_refused(client, line):
    for number in LARGEST:
        reply = client(*line.format(number).split())
        assert isinstance(reply, Error)
        assert "internal" not in reply.text


@pytest.mark.parametrize("line", BOUNDED_BY_THE_DATA)
def test_a_count_beyond_the_data_gives_what_there_is(client, line):
    for number in LARGEST:
        assert not isinstance(client(*line.format(number).split()), Error)
