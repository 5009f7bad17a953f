"""Everyday commands of every family, pipeline 16."""

from functools import partial

from benches.harness import Row, at_least, generate_load, running, speed_under_load

KEYS = 10_000
# `#` is a random number below KEYS. Every numbered key exists before the first request.
FIXTURES = [
    "SET string:# 0123456789abcdef EX 86400",
    "SET bits:# 0123456789abcdef0123456789abcdef",
    "HSET hash:# " + " ".join(f"field{n} value{n}" for n in range(10)),
    "RPUSH list:# " + " ".join(f"item{n}" for n in range(20)),
    "SADD set:# " + " ".join(f"member{n}" for n in range(10)),
    "ZADD zset:# " + " ".join(f"{n} member{n}" for n in range(20)),
    "ZADD board # player:#",
    "SADD crowd player:#",
    "XADD stream * sensor # temperature 21.5",
    "GEOADD places:# 13.361 38.115 Palermo 15.087 37.502 Catania",
    "PFADD visitors:# a b c d e",
]
COMMANDS = [
    "SET string:# 0123456789abcdef EX 86400",
    "SET string:# 0123456789abcdef NX PX 30000",
    "SETEX string:# 86400 0123456789abcdef",
    "GETEX string:# EX 86400",
    "MGET string:# string:# string:# string:# string:#",
    "INCRBY counter:# 5",
    "INCRBYFLOAT float:# 0.25",
    "APPEND log:# x",
    "GETRANGE string:# 2 9",
    "STRLEN string:#",
    "SETBIT bits:# 100 1",
    "GETBIT bits:# 100",
    "BITCOUNT bits:#",
    "BITFIELD bits:# INCRBY u8 16 1",
    "EXISTS string:#",
    "EXPIRE string:# 86400",
    "TTL string:#",
    "TYPE hash:#",
    "SCAN 0 COUNT 10",
    "HGET hash:# field5",
    "HSET hash:# field3 value field7 value",
    "HMGET hash:# field1 field4 field8",
    "HGETALL hash:#",
    "HINCRBY hash:# visits 1",
    "HEXISTS hash:# field5",
    "HEXPIRE hash:# 86400 FIELDS 1 field9",
    "LRANGE list:# 0 9",
    "LINDEX list:# 5",
    "LLEN list:#",
    "LSET list:# 3 item3",
    "LPOS list:# item7",
    "LTRIM list:# 0 99",
    "LMOVE list:# list:# LEFT RIGHT",
    "SISMEMBER crowd player:#",
    "SMEMBERS set:#",
    "SCARD set:#",
    "SRANDMEMBER crowd",
    "SINTER set:# set:#",
    "ZADD board GT CH # player:#",
    "ZINCRBY board 1 player:#",
    "ZSCORE board player:#",
    "ZREVRANK board player:#",
    "ZCARD zset:#",
    "ZCOUNT zset:# 5 15",
    "ZRANGE zset:# 0 9 WITHSCORES",
    "ZRANGE board # +inf BYSCORE LIMIT 0 10",
    "ZREMRANGEBYSCORE zset:# -inf -1",
    "XADD events MAXLEN ~ 1000 * sensor # temperature 21.5",
    "XRANGE stream - + COUNT 5",
    "XREAD COUNT 5 STREAMS stream 0",
    "XLEN stream",
    "PFADD visitors:# visitor",
    "PFCOUNT visitors:#",
    "GEOADD places:# 13.583 37.316 Agrigento",
    "GEODIST places:# Palermo Catania km",
    "GEOPOS places:# Palermo",
    "PUBLISH news hello",
    "PING",
    "ECHO hello",
]
# What a command removes, the other has added, from the same sequence of random numbers.
REMOVALS = {
    "DEL doomed:#": "SET doomed:# 0123456789abcdef",
    "GETDEL doomed:#": "SET doomed:# 0123456789abcdef",
    "HDEL fields field:#": "HSET fields field:# value",
    "LPOP queue": "RPUSH queue job:#",
    "BLPOP queue 1": "RPUSH queue job:#",
    "SREM members member:#": "SADD members member:#",
    "ZREM scores member:#": "ZADD scores 1 member:#",
}


def words_of(command):
    return command.replace("#", "__rand_int__").split()


def add_fixtures(server):
    for fixture in FIXTURES:
        server.run_all(fixture.replace("#", f"{n:012}").split() for n in range(KEYS))


def speed(command, requests, server):
    if command not in REMOVALS:
        return speed_under_load(server, words_of(command), requests, keys=KEYS)
    seed, options = ["--seed", 1], {"keys": 10**9}
    generate_load(server, seed + words_of(REMOVALS[command]), requests, **options)
    figure = speed_under_load(server, seed + words_of(command), requests, **options)
    server("DEL", "fields", "queue", "members", "scores")
    return figure


def measure(run):
    requests, rows = run.size(80_000, 24_000), []
    with running() as servers:
        for server in servers.values():
            add_fixtures(server)
        for command in [*COMMANDS, *REMOVALS]:
            if run.wants(command):
                samples = run.alternate(servers, partial(speed, command, requests))
                rows.append(Row(command, "commands / CPU s", samples, at_least(0.7)))
                yield rows[-1]
    if not run.only:
        yield Row.mean_of(rows, at_least(1.0))
