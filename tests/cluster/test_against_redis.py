"""One script, run on a cluster of russet and on one of Redis, must get the same replies."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

from tests.support.clusters import form_cluster, is_ok, node_id, start_node, wait_for_sync
from tests.support.waiting import eventually

# Slots: {b} is 3300 and {f} 3168, both on `one`; {a} is 15495, on `two`. `copy` follows `one`.
ROUTING = """
one SET {b}1 x
one SET {a}1 x
one MGET {b}1 {b}2
one MGET {b}1 {f}1
one MGET {a}1 {b}1
one MSET {b}1 a {f}1 b
one MSET {b}1 {a} {b}2 {a}
one RENAME {b}1 {f}1
one BLPOP {b}l {f}l 1
one ZUNIONSTORE {b}z 2 {b}y {f}y
one XREAD STREAMS {a}s 0
one SORT {b}l STORE {f}l
one OBJECT ENCODING {a}1
one WATCH {a}1
one EVAL "return 1" 1 {a}1
one EVAL "return 1" 2 {b}1 {f}1
one EVAL "return redis.call('get', KEYS[1])" 1 {b}1
one EVAL "return redis.pcall('get', '{a}1')" 0
one EVAL "return redis.pcall('mget', '{b}1', '{f}1')" 0
one EVAL "redis.call('get', '{b}1') return redis.pcall('get', '{f}1')" 0
one EVAL "#!lua\\nredis.call('get', '{b}1') return redis.pcall('get', '{f}1')" 0
one EVAL "#!lua flags=no-cluster\\nreturn 1" 0
one SPUBLISH {a} m
one SSUBSCRIBE {b} {f}
one SELECT 0
one SELECT 1
one SWAPDB 0 0
one MOVE {b}1 1
one COPY {b}1 {b}3 DB 1
one REPLICAOF NO ONE
one CONFIG GET databases
one INFO cluster
one MULTI
one SET {a}1 x
one EXEC
one MULTI
one SET {b}1 x
one SET {f}1 x
one EXEC
one EXEC
copy GET {b}9
copy READONLY
copy GET {b}9
copy GET {a}1
copy SET {b}1 y
copy EVAL_RO "return redis.call('get', KEYS[1])" 1 {b}9
copy EVAL "return redis.pcall('set', KEYS[1], 1)" 1 {b}9
copy MULTI
copy GET {b}9
copy EXEC
copy SPUBLISH {b} m
copy FLUSHALL
copy READWRITE
copy GET {b}9
copy READONLY
copy RESET
copy GET {b}9
"""
MIGRATION = """
one MULTI
one GET {b}2
two CLUSTER SETSLOT 3300 IMPORTING <one>
one* CLUSTER SETSLOT 3300 MIGRATING <two>
one* MIGRATE 127.0.0.1 <two-port> {b}2 0 30000
one EXEC
one GET {b}1
one GET {b}2
one SET {b}new x
one MGET {b}1 {b}2
one MGET {b}2 {b}none
one EVAL "return 1" 1 {b}2
one EVAL "return redis.pcall('get', '{b}2')" 1 {b}1
one SPUBLISH {b} m
one MIGRATE 127.0.0.1 <two-port> {b}none 0 30000
one CLUSTER SETSLOT 3300 NODE <two>
two GET {b}2
two ASKING
two GET {b}2
two GET {b}2
two ASKING
two PING
two GET {b}2
two ASKING
two MGET {b}1 {b}2
two ASKING
two MGET {b}1 {b}1
two ASKING
two GET {f}1
two GET {b}2
two ASKING
two MULTI
two GET {b}2
two STRLEN {b}2
two EXEC
two GET {b}2
two ASKING
two EVAL "return redis.call('get', KEYS[1])" 1 {b}2
two CLUSTER COUNTKEYSINSLOT 3300
one CLUSTER GETKEYSINSLOT 3300 5
one MIGRATE 127.0.0.1 <two-port> "" 0 30000 KEYS {b}1
two CLUSTER SETSLOT 3300 NODE <two>
one CLUSTER SETSLOT 3300 NODE <two>
one GET {b}1
two MGET {b}1 {b}2
"""
SUBCOMMANDS = """
one CLUSTER KEYSLOT a{b}c
one CLUSTER MIGRATION IMPORT
one CLUSTER MIGRATION IMPORT 1 2 3
one CLUSTER MIGRATION IMPORT 2 1
one CLUSTER MIGRATION IMPORT 1 16384
one CLUSTER MIGRATION IMPORT 1 2
one CLUSTER MIGRATION IMPORT 8000 9000
one CLUSTER MIGRATION IMPORT 9000 9005 9005 9009
copy CLUSTER MIGRATION IMPORT 9000 9005
one CLUSTER MIGRATION EXPORT 1 2
one CLUSTER MIGRATION STATUS ALL
one CLUSTER MIGRATION STATUS ALL now
one CLUSTER MIGRATION STATUS ID
one CLUSTER MIGRATION STATUS ID none
one CLUSTER MIGRATION STATUS some 1
one CLUSTER MIGRATION STATUS some 1 2
one CLUSTER MIGRATION CANCEL ALL
one CLUSTER MIGRATION CANCEL ID none
one CLUSTER MIGRATION CANCEL some
one TRIMSLOTS RANGES 1 9000
one TRIMSLOTS SLOTS 1 9000 9001
one TRIMSLOTS RANGES x 9000 9001
one TRIMSLOTS RANGES 2 9000 9001
one TRIMSLOTS RANGES 1 9001 9000
one TRIMSLOTS RANGES 1 8000 9001
one TRIMSLOTS RANGES 1 9000 9001
copy TRIMSLOTS RANGES 1 9000 9001
one AUTH "internal connection" guess
one CLUSTER COUNTKEYSINSLOT 16384
one CLUSTER COUNTKEYSINSLOT x
one CLUSTER GETKEYSINSLOT 1 -1
one CLUSTER ADDSLOTS 1
one CLUSTER ADDSLOTS 1 x
one CLUSTER ADDSLOTSRANGE 5 4
one CLUSTER ADDSLOTSRANGE 1 2 3
one CLUSTER DELSLOTS 1 1
one CLUSTER DELSLOTSRANGE 1 5 4 6
one CLUSTER MEET nowhere 1
one CLUSTER MEET 127.0.0.1 x
one CLUSTER MEET 127.0.0.1 1 x
one CLUSTER MEET 127.0.0.1 60000
one CLUSTER MEET 127.0.0.1 1 2 3
one CLUSTER FORGET <one>
one CLUSTER FORGET nobody
copy CLUSTER FORGET <one>
one CLUSTER REPLICATE <one>
one CLUSTER REPLICATE <copy>
one CLUSTER REPLICATE <two>
one CLUSTER REPLICAS <copy>
one CLUSTER SLAVES <two>
one CLUSTER COUNT-FAILURE-REPORTS <two>
one CLUSTER FAILOVER
copy CLUSTER FAILOVER soon
two CLUSTER RESET
two CLUSTER RESET very
two CLUSTER FLUSHSLOTS
one CLUSTER SET-CONFIG-EPOCH -1
one CLUSTER SET-CONFIG-EPOCH 9
two CLUSTER BUMPEPOCH
one CLUSTER SAVECONFIG
copy CLUSTER SETSLOT 1 STABLE
one CLUSTER SETSLOT 1 IMPORTING <two>
one CLUSTER SETSLOT 9000 MIGRATING <two>
one CLUSTER SETSLOT 1 MIGRATING nobody
one CLUSTER SETSLOT 1 MIGRATING <copy>
one CLUSTER SETSLOT 1 NODE nobody
one CLUSTER SETSLOT 1 STABLE now
one CLUSTER SETSLOT 1 STABLE
two CLUSTER SLOT-STATS SLOTSRANGE 3299 3301
two CLUSTER SLOT-STATS SLOTSRANGE 2 1
two CLUSTER SLOT-STATS ORDERBY key-count LIMIT 3
two CLUSTER SLOT-STATS ORDERBY KEY-COUNT asc LIMIT 2
two CLUSTER SLOT-STATS ORDERBY key-count ASC DESC
two CLUSTER SLOT-STATS ORDERBY key-count LIMIT 0
two CLUSTER SLOT-STATS ORDERBY cpu-usec
one CONFIG SET cluster-announce-hostname a_b
one CONFIG SET cluster-announce-human-nodename a,b
one CONFIG SET cluster-announce-hostname one.example cluster-preferred-endpoint-type hostname
one GET {a}1
one CLUSTER SLOTS
one CONFIG SET cluster-preferred-endpoint-type unknown-endpoint
one GET {a}1
one CLUSTER SLOTS
one CONFIG SET cluster-preferred-endpoint-type ip
one CLUSTER SLOTS
one CLUSTER DELSLOTS 3168
one CLUSTER DELSLOTS 3168
"""
WHILE_DOWN = """
one GET {f}1
one GET {g}1
one PING
one SPUBLISH {g} m
one EVAL "return redis.pcall('get', '{g}1')" 0
one CONFIG SET cluster-allow-reads-when-down yes cluster-allow-pubsubshard-when-down no
one GET {g}1
one SET {g}1 x
one SPUBLISH {g} m
one EVAL "return redis.pcall('set', '{g}1', 1)" 0
one CONFIG SET cluster-require-full-coverage no
"""
PARTLY_COVERED = """
one SET {g}1 x
one GET {f}1
one EVAL "return redis.pcall('get', '{f}1')" 0
"""


def transcript(servers):
    one, two, copy = servers.values()
    form_cluster([one, two], [copy])
    clients = {name + star: servers[name].client() for name in servers for star in ("", "*")}
    names = {f"<{name}>": node_id(server) for name, server in servers.items()}
    names |= {f"<{name}-port>": str(server.port) for name, server in servers.items()}
    replies = []

    def play(script):
        for line in script.strip().splitlines():
            name, *words = shlex.split(line)
            reply = repr(clients[name](*(names.get(w, w).replace("\\n", "\n") for w in words)))
            for placeholder, value in names.items():
                reply = re.sub(rf"\b{value}\b", placeholder, reply)
            replies.append((line, reply))

    play(ROUTING)
    play(MIGRATION)
    wait_for_sync(copy, one)
    eventually(lambda: len(clients["one"]("CLUSTER", "SLOTS")[0]) == 4)
    play(SUBCOMMANDS)
    eventually(lambda: not is_ok(one))
    play(WHILE_DOWN)
    eventually(lambda: is_ok(one))
    play(PARTLY_COVERED)
    for client in clients.values():
        client.close()
    return replies


def test_replies_are_those_of_redis(start_server):
    settings = {"cluster_node_timeout": 15_000}
    clusters = [
        {name: start_node(start_server, kind, **settings) for name in ("one", "two", "copy")}
        for kind in ("russet", "redis")
    ]
    with ThreadPoolExecutor() as pool:
        ours, theirs = pool.map(transcript, clusters)
    assert [(*a, b[1]) for a, b in zip(ours, theirs, strict=True) if a != b] == []
