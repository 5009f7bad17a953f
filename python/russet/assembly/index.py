# `make references` writes this file from the declarations.
#
# By feature and module, it has the names that each module declares. A command is its name, its
# arity and its flags in hexadecimal. What follows a `?` is the `when` of a contribution.

# fmt: off
INDEX: dict[str, dict[str, dict[str, str]]] = {
    "kernel": {
        "command_set": {
            "directives": """
                rename-command
            """,
        },
        "keyspace_settings": {
            "settings": """
                databases hz hash-max-listpack-entries hash-max-ziplist-entries
                hash-max-listpack-value hash-max-ziplist-value set-max-intset-entries
                set-max-listpack-entries set-max-listpack-value zset-max-listpack-entries
                zset-max-ziplist-entries zset-max-listpack-value zset-max-ziplist-value
                list-max-listpack-size list-max-ziplist-size list-compress-depth
                stream-node-max-bytes stream-node-max-entries hll-sparse-max-bytes
                proto-max-bulk-len
            """,
        },
    },
    "features.acl": {
        "access": {
            "settings": """
                acl-pubsub-default requirepass
            """,
        },
        "acl_file": {
            "commands": """
                acl|load/2/40e81 acl|save/2/40e81
            """,
            "settings": """
                aclfile
            """,
            "directives": """
                user
            """,
            "adds_to": """
                start:configure?aclfile,user
            """,
        },
        "commands": {
            "commands": """
                acl|help/2/40c01 acl/-2/40001 acl|setuser/-3/40e81 acl|deluser/-3/40e81
                acl|getuser/3/40e81 acl|list/2/40e81 acl|users/2/40e81 acl|whoami/2/40e01
                acl|cat/-2/40e01 acl|dryrun/-4/40e81 acl|genpass/-2/40e01 acl|log/-2/40e81
            """,
        },
        "denials": {
            "settings": """
                acllog-max-len
            """,
            "adds_to": """
                info:stats
            """,
        },
    },
    "features.admin": {
        "config": {
            "commands": """
                config|help/2/40c01 config/-2/1 config|get/-3/e81 config|set/-4/e81
                config|resetstat/2/e81
            """,
        },
        "debug": {
            "commands": """
                debug/-2/200e81
            """,
            "adds_to": """
                debug:help debug:sleep debug:set-active-expire debug:log debug:error
                debug:protocol debug:object debug:digest debug:digest-value debug:populate
            """,
        },
        "guards": {
            "settings": """
                enable-debug-command enable-module-command enable-protected-configs
            """,
        },
        "introspection": {
            "commands": """
                command/-1/40c01 command|help/2/40c01 command|count/2/40c01 command|info/-2/40c01
                command|docs/-2/40c01 command|list/-2/40c01 command|getkeys/-3/40c01
                command|getkeysandflags/-3/40c01
            """,
        },
        "modules": {
            "commands": """
                module|help/2/40c01 module/-2/1 module|list/2/281 module|load/-3/600281
                module|loadex/-3/600281 module|unload/3/600281
            """,
        },
        "server": {
            "commands": """
                time/1/8c01 lolwut/-1/8041
            """,
        },
        "shutdown": {
            "commands": """
                shutdown/-1/2840e81
            """,
            "settings": """
                shutdown-timeout
            """,
        },
        "stand_ins": {
            "settings": """
                activedefrag active-defrag-cycle-max active-defrag-cycle-min
                active-defrag-cycle-us active-defrag-ignore-bytes active-defrag-max-scan-fields
                active-defrag-threshold-lower active-defrag-threshold-upper active-expire-effort
                activerehashing always-show-logo aof-rewrite-cpulist aof_rewrite_cpulist
                bgsave-cpulist bgsave_cpulist bio-cpulist bio_cpulist server-cpulist
                server_cpulist crash-log-enabled crash-memcheck-enabled debug-context
                enable-debug-assert use-exit-on-panic watchdog-period disable-thp dynamic-hz
                hide-user-data-from-log ignore-warnings io-threads io-threads-do-reads
                io-threads-always-active min-io-threads-avoid-copy-reply
                min-string-size-avoid-copy-reply min-string-size-avoid-copy-reply-threaded
                events-per-io-thread jemalloc-bg-thread lazyfree-lazy-eviction
                lazyfree-lazy-expire lazyfree-lazy-server-del lazyfree-lazy-user-del
                lazyfree-lazy-user-flush locale-collate lookahead prefetch-batch-max-size
                max-new-connections-per-cycle max-new-tls-connections-per-cycle
                proc-title-template set-proc-title tls-session-cache-size
                tls-session-cache-timeout list-max-ziplist-entries list-max-ziplist-value
                lua-replicate-commands array-slice-size array-sparse-kmax array-sparse-kmin
                stream-idmp-duration stream-idmp-maxsize vset-force-single-threaded-execution
                commandlog-large-reply-max-len commandlog-large-request-max-len
                commandlog-reply-larger-than commandlog-request-larger-than
                extended-redis-compatibility rdma-bind rdma-completion-vector rdma-rx-size
                loading-process-events-interval-bytes rdb-del-sync-files
                dual-channel-replication-enabled repl-disable-tcp-nodelay repl-diskless-sync-delay
                repl-diskless-sync-max-replicas repl-rdb-channel replica-full-sync-buffer-limit
                replica-ignore-disk-write-errors replica-lazy-flush slave-lazy-flush
                cluster-compatibility-sample-ratio cluster-manual-failover-timeout
                cluster-message-gossip-perc cluster-ping-interval
                cluster-slot-migration-max-archived-tasks
                cluster-slot-migration-sync-buffer-drain-timeout
                cluster-slot-migration-handoff-max-lag-bytes cluster-slot-migration-log-max-len
                cluster-slot-migration-write-pause-timeout slot-migration-max-failover-repl-bytes
                availability-zone gopher-enabled hash-seed import-mode key-memory-histograms
                lazyexpire-nested-arbitrary-keys lua-enable-deprecated-api lua-enable-insecure-api
                log-format log-timestamp-format mptcp rdma-port socket-mark-id
                tls-auto-reload-interval commandlog-execution-slower-than
                commandlog-slow-execution-max-len aof-disable-auto-gc
                aof-load-corrupt-tail-max-size key-load-delay rdb-version-check repl-mptcp
                cluster-announce-client-ipv4 cluster-announce-client-ipv6
                cluster-announce-client-port cluster-announce-client-tls-port
                cluster-config-save-behavior cluster-databases cluster-slot-stats-enabled
            """,
        },
    },
    "features.blocking": {
        "pause": {
            "adds_to": """
                info:clients
            """,
        },
        "waits": {
            "adds_to": """
                info:clients
            """,
        },
    },
    "features.clients": {
        "commands": {
            "commands": """
                client|help/2/40c01 client/-2/40001 client|id/2/40e01 client|setname/3/40e01
                client|getname/2/40e01 client|setinfo/4/40e01 client|info/2/40e01
                client|list/-2/40e81 client|kill/-3/40e81 client|unblock/-3/40e81
                client|reply/3/40e01 client|no-evict/3/40e81 client|no-touch/3/e01
                client|pause/-3/40e81 client|unpause/2/40e81
            """,
        },
        "connection_commands": {
            "commands": """
                ping/-1/48001 echo/2/8c01 quit/-1/a058e01 reset/1/a058e01 auth/-2/2058e01
                hello/-1/2058e01
            """,
        },
        "limits": {
            "settings": """
                maxmemory-clients client-output-buffer-limit client-query-buffer-limit
            """,
            "adds_to": """
                info:stats
            """,
        },
    },
    "features.info": {
        "commands": {
            "commands": """
                info/-1/40c01
            """,
            "settings": """
                latency-tracking latency-tracking-info-percentiles
            """,
            "adds_to": """
                info:commandstats info:errorstats info:latencystats info:keyspace
            """,
        },
        "fields": {
            "adds_to": """
                info:server info:clients info:memory info:persistence info:stats info:cpu
                info:cluster
            """,
        },
    },
    "features.keys": {
        "commands": {
            "commands": """
                del/-2/31 unlink/-2/8031 exists/-2/8051 touch/-2/8051 type/2/8051 rename/3/31
                renamenx/3/8031 copy/-3/33 move/3/8031 keys/2/41 scan/-2/4000041
                randomkey/1/4000041
            """,
        },
        "databases": {
            "commands": """
                dbsize/1/8041 flushdb/-1/21 flushall/-1/21 swapdb/3/8021 select/2/8c01
            """,
        },
        "expiry": {
            "commands": """
                expire/-3/8031 pexpire/-3/8031 expireat/-3/8031 pexpireat/-3/8031
                pexpiretime/2/8051 expiretime/2/8051 pttl/2/8051 ttl/2/8051 persist/2/8031
            """,
        },
        "sort": {
            "commands": """
                sort/-2/1000033 sort_ro/-2/1000051
            """,
        },
    },
    "features.latency": {
        "commands": {
            "commands": """
                latency|help/2/40c01 latency/-2/1 latency|latest/2/e81 latency|history/3/e81
                latency|reset/-2/e81 latency|graph/3/e81 latency|doctor/2/e81
                latency|histogram/-2/e81
            """,
        },
        "spikes": {
            "settings": """
                latency-monitor-threshold
            """,
        },
    },
    "features.memory": {
        "commands": {
            "commands": """
                memory|help/2/40c01 memory/-2/1 memory|usage/-3/51 memory|stats/2/1
                memory|doctor/2/1 memory|malloc-stats/2/1 memory|purge/2/1
            """,
        },
        "limit": {
            "settings": """
                maxmemory maxmemory-policy maxmemory-samples maxmemory-eviction-tenacity
                lfu-log-factor lfu-decay-time
            """,
            "adds_to": """
                info:memory
            """,
        },
        "objects": {
            "commands": """
                object|help/2/40c01 object/-2/1 object|encoding/3/51 object|refcount/3/51
                object|idletime/3/51 object|freq/3/51
            """,
        },
    },
    "features.monitoring": {
        "monitor": {
            "commands": """
                monitor/1/e81
            """,
        },
        "slowlog": {
            "commands": """
                slowlog|help/2/40c01 slowlog/-2/1 slowlog|get/-2/c81 slowlog|len/2/c81
                slowlog|reset/2/c81
            """,
            "settings": """
                slowlog-log-slower-than slowlog-max-len slowlog-entry-max-argc
                slowlog-entry-max-string-len
            """,
        },
    },
    "features.network": {
        "settings": {
            "settings": """
                port metrics-port bind bind-source-addr tcp-backlog tcp-keepalive unixsocket
                unixsocketperm unixsocketgroup maxclients timeout protected-mode tls-port
                tls-cert-file tls-key-file tls-key-file-pass tls-client-cert-file
                tls-client-key-file tls-client-key-file-pass tls-ca-cert-file tls-ca-cert-dir
                tls-dh-params-file tls-auth-clients tls-auth-clients-user tls-protocols
                tls-ciphers tls-ciphersuites tls-prefer-server-ciphers tls-session-caching
            """,
        },
    },
    "features.pubsub": {
        "channels": {
            "adds_to": """
                info:clients info:stats
            """,
        },
        "commands": {
            "commands": """
                subscribe/-2/40f03 psubscribe/-2/40f03 ssubscribe/-2/f13 unsubscribe/-1/40f01
                punsubscribe/-1/40f01 sunsubscribe/-1/f11 publish/3/68d01 spublish/3/28d11
                pubsub|help/2/40c01 pubsub/-2/1 pubsub|channels/-2/d01 pubsub|shardchannels/-2/d01
                pubsub|numsub/-2/d01 pubsub|shardnumsub/-2/d01 pubsub|numpat/2/d01
            """,
        },
        "notifications": {
            "settings": """
                notify-keyspace-events
            """,
        },
    },
    "features.scripting": {
        "busy": {
            "settings": """
                busy-reply-threshold lua-time-limit
            """,
        },
        "function_commands": {
            "commands": """
                fcall/-3/1121a19 fcall_ro/-3/1101a59 function|help/2/40c01 function/-2/1
                function|load/-3/223 function|delete/3/221 function|flush/-2/221
                function|dump/2/201 function|restore/-3/223 function|list/-2/201
                function|stats/2/2000201 function|kill/2/2000201
            """,
        },
        "script_commands": {
            "commands": """
                eval/-3/1121a19 eval_ro/-3/1101a59 evalsha/-3/1121a19 evalsha_ro/-3/1101a59
                script|help/2/40c01 script/-2/1 script|load/3/a01 script|exists/-3/201
                script|flush/-2/201 script|kill/2/2000201 script|debug/3/201
            """,
            "adds_to": """
                debug:set-disable-deny-scripts info:memory info:stats
            """,
        },
    },
    "features.tracking": {
        "caches": {
            "settings": """
                tracking-table-max-keys
            """,
            "adds_to": """
                info:clients info:stats
            """,
        },
        "commands": {
            "commands": """
                client|tracking/-3/40e01 client|caching/3/40e01 client|getredir/2/40e01
                client|trackinginfo/2/40e01
            """,
        },
    },
    "features.transactions": {
        "commands": {
            "commands": """
                multi/1/a008e01 exec/1/8002e09 discard/1/a008e01 watch/-2/a008e11
                unwatch/1/2008e01
            """,
        },
        "watching": {
            "adds_to": """
                info:clients
            """,
        },
    },
    "commands": {
        "bitmaps": {
            "commands": """
                getbit/3/8051 setbit/4/33 bitcount/-2/51 bitpos/-3/51 bitop/-4/33 bitfield/-2/33
                bitfield_ro/-2/8051
            """,
        },
        "bloom_filters": {
            "commands": """
                bf.reserve/-4/8033 bf.add/3/33 bf.madd/-3/33 bf.insert/-4/33 bf.exists/3/8051
                bf.mexists/-3/8051 bf.card/2/8051 bf.info/-2/8051 bf.scandump/3/8051
                bf.loadchunk/4/33
            """,
        },
        "debug_lists": {
            "adds_to": """
                debug:quicklist-packed-threshold debug:listpack
            """,
        },
        "field_expiry": {
            "commands": """
                hexpire/-6/8031 hpexpire/-6/8031 hexpireat/-6/8031 hpexpireat/-6/8031 httl/-5/8051
                hpttl/-5/8051 hexpiretime/-5/8051 hpexpiretime/-5/8051 hpersist/-5/8031
                hgetex/-5/8031 hsetex/-6/8033
            """,
        },
        "geo": {
            "commands": """
                geoadd/-5/33 geopos/-2/51 geohash/-2/51 geodist/-4/51 geosearch/-7/51
                geosearchstore/-8/33 georadius/-6/1000033 georadius_ro/-6/51
                georadiusbymember/-5/1000033 georadiusbymember_ro/-5/51
            """,
        },
        "hashes": {
            "commands": """
                hset/-4/8033 hmset/-4/8033 hsetnx/4/8033 hincrby/4/8033 hincrbyfloat/4/8033
                hdel/-3/8031 hgetdel/-5/8031 hget/3/8051 hmget/-3/8051 hexists/3/8051
                hstrlen/3/8051 hlen/2/8051 hgetall/2/51 hkeys/2/51 hvals/2/51 hrandfield/-2/51
                hscan/-3/51
            """,
        },
        "hyperloglogs": {
            "commands": """
                pfadd/-2/8033 pfcount/-2/20051 pfmerge/-2/33 pfdebug/3/b3 pfselftest/1/81
            """,
        },
        "lists": {
            "commands": """
                lpush/-3/8033 rpush/-3/8033 lpushx/-3/8033 rpushx/-3/8033 lpop/-2/8031
                rpop/-2/8031 lmpop/-4/1000031 lmove/5/33 rpoplpush/3/33 llen/2/8051 lrange/4/51
                lindex/3/51 lpos/-3/51 lset/4/33 linsert/5/33 lrem/4/31 ltrim/4/31 blpop/-3/35
                brpop/-3/35 blmpop/-5/1000035 blmove/6/37 brpoplpush/4/37
            """,
        },
        "sets": {
            "commands": """
                sadd/-3/8033 srem/-3/8031 smove/4/8031 scard/2/8051 sismember/3/8051
                smismember/-3/8051 smembers/2/51 srandmember/-2/51 spop/-2/8031 sscan/-3/51
                sinter/-2/51 sinterstore/-3/33 sintercard/-3/1000051 sunion/-2/51
                sunionstore/-3/33 sdiff/-2/51 sdiffstore/-3/33
            """,
        },
        "sorted_set_algebra": {
            "commands": """
                zunion/-3/1000051 zinter/-3/1000051 zdiff/-3/1000051 zunionstore/-4/1000033
                zinterstore/-4/1000033 zdiffstore/-4/1000033 zintercard/-3/1000051
            """,
        },
        "sorted_set_ranges": {
            "commands": """
                zrange/-4/51 zrangestore/-5/33 zrevrange/-4/51 zrangebyscore/-4/51
                zrevrangebyscore/-4/51 zrangebylex/-4/51 zrevrangebylex/-4/51 zcount/4/8051
                zlexcount/4/8051 zremrangebyrank/4/31 zremrangebyscore/4/31 zremrangebylex/4/31
            """,
        },
        "sorted_sets": {
            "commands": """
                zadd/-4/8033 zincrby/4/8033 zrem/-3/8031 zcard/2/8051 zscore/3/8051
                zmscore/-3/8051 zrank/-3/8051 zrevrank/-3/8051 zrandmember/-2/51 zscan/-3/51
                zpopmin/-2/8031 zpopmax/-2/8031 zmpop/-4/1000031 bzpopmin/-3/8035 bzpopmax/-3/8035
                bzmpop/-5/1000035
            """,
        },
        "streams.claims": {
            "commands": """
                xpending/-3/51 xclaim/-6/8031 xautoclaim/-6/8031
            """,
        },
        "streams.entries": {
            "commands": """
                xadd/-5/8033 xtrim/-4/31 xdel/-3/8031 xdelex/-5/8031 xlen/2/8051 xrange/-4/51
                xrevrange/-4/51 xsetid/-3/8033
            """,
        },
        "streams.groups": {
            "commands": """
                xack/-4/8031 xackdel/-6/8031 xgroup|help/2/40c01 xgroup/-2/1 xgroup|create/-5/33
                xgroup|setid/-5/31 xgroup|destroy/4/31 xgroup|createconsumer/5/33
                xgroup|delconsumer/5/31
            """,
        },
        "streams.info": {
            "commands": """
                xinfo|help/2/40c01 xinfo/-2/1 xinfo|stream/-3/51 xinfo|groups/3/51
                xinfo|consumers/4/51
            """,
        },
        "streams.reading": {
            "commands": """
                xread/-4/1000055 xreadgroup/-7/1000035
            """,
        },
        "strings": {
            "commands": """
                get/2/8051 set/-3/33 setnx/3/8033 setex/4/33 psetex/4/33 getset/3/8033
                getdel/2/8031 getex/-2/8031 mget/-2/8051 mset/-3/33 msetnx/-3/33 msetex/-4/1000033
                delex/-2/8031 delifeq/3/8031 digest/2/8051 strlen/2/8051 append/3/8033
                setrange/4/33 getrange/4/51 substr/4/51 incr/2/8033 decr/2/8033 incrby/3/8033
                decrby/3/8033 incrbyfloat/3/8033 lcs/-3/51
            """,
        },
    },
    "persistence": {
        "commands": {
            "commands": """
                save/1/c00281 bgsave/-1/400281 lastsave/1/8c01 bgrewriteaof/1/400281
            """,
            "adds_to": """
                debug:reload debug:loadaof
            """,
        },
        "data": {
            "adds_to": """
                start:load
            """,
        },
        "dumps": {
            "commands": """
                dump/2/51 restore/-4/33 restore-asking/-4/4033
            """,
        },
        "info": {
            "adds_to": """
                info:persistence
            """,
        },
        "migration": {
            "commands": """
                migrate/-6/1000031
            """,
            "adds_to": """
                info:stats
            """,
        },
        "settings": {
            "settings": """
                dir dbfilename save stop-writes-on-bgsave-error rdbcompression rdbchecksum
                rdb-save-incremental-fsync rdb-key-save-delay sanitize-dump-payload appendonly
                appendfsync appendfilename appenddirname aof-load-truncated
                propagation-error-behavior aof-use-rdb-preamble aof-timestamp-enabled aof-checksum
                aof-rewrite-incremental-fsync no-appendfsync-on-rewrite
                auto-aof-rewrite-percentage auto-aof-rewrite-min-size
            """,
        },
        "waitaof": {
            "commands": """
                waitaof/4/5
            """,
        },
    },
    "configuration": {
        "reading": {
            "directives": """
                include
            """,
        },
        "rewriting": {
            "commands": """
                config|rewrite/2/e81
            """,
        },
    },
    "replication": {
        "commands": {
            "commands": """
                slaveof/3/400a81 replicaof/3/400a81 role/1/48e01
            """,
            "adds_to": """
                debug:change-repl-id
            """,
        },
        "failover": {
            "commands": """
                failover/-1/a81
            """,
        },
        "info": {
            "adds_to": """
                info:replication info:stats info:memory
            """,
        },
        "quorum": {
            "settings": """
                min-replicas-to-write min-slaves-to-write min-replicas-max-lag min-slaves-max-lag
            """,
        },
        "replica_commands": {
            "commands": """
                sync/1/c00281 psync/-3/c00281 replconf/-1/2000e81
            """,
        },
        "role": {
            "adds_to": """
                start:configure?replicaof
            """,
        },
        "settings": {
            "settings": """
                replicaof slaveof masterauth primaryauth masteruser primaryuser tls-replication
                repl-timeout repl-ping-replica-period repl-ping-slave-period repl-backlog-size
                repl-backlog-ttl repl-diskless-sync repl-diskless-load replica-read-only
                slave-read-only replica-serve-stale-data slave-serve-stale-data
                replica-ignore-maxmemory slave-ignore-maxmemory replica-priority slave-priority
                replica-announced replica-announce-ip slave-announce-ip replica-announce-port
                slave-announce-port
            """,
        },
        "waits": {
            "commands": """
                wait/3/5
            """,
        },
    },
    "cluster": {
        "family": {
            "commands": """
                cluster|help/2/40c01 cluster/-2/1
            """,
        },
        "member": {
            "adds_to": """
                start:configure?cluster-enabled start:load?cluster-enabled
            """,
        },
        "node_commands": {
            "commands": """
                cluster|meet/-4/400881 cluster|forget/3/400881 cluster|replicate/3/400881
                cluster|failover/-2/400881 cluster|reset/-2/a81 cluster|set-config-epoch/3/400881
                cluster|bumpepoch/2/400881 cluster|saveconfig/2/400881
            """,
        },
        "settings": {
            "settings": """
                cluster-enabled cluster-config-file cluster-port tls-cluster cluster-node-timeout
                cluster-link-sendbuf-limit cluster-blacklist-ttl cluster-require-full-coverage
                cluster-allow-reads-when-down cluster-allow-pubsubshard-when-down
                cluster-replica-no-failover cluster-slave-no-failover
                cluster-replica-validity-factor cluster-slave-validity-factor
                cluster-allow-replica-migration cluster-migration-barrier cluster-announce-ip
                cluster-announce-port cluster-announce-tls-port cluster-announce-bus-port
                cluster-announce-hostname cluster-announce-human-nodename
                cluster-preferred-endpoint-type
            """,
        },
        "slot_commands": {
            "commands": """
                cluster|addslots/-3/400881 cluster|addslotsrange/-4/400881
                cluster|delslots/-3/400881 cluster|delslotsrange/-4/400881
                cluster|flushslots/2/400881 cluster|setslot/-4/400881 cluster|syncslots/-3/400881
                cluster|flushslot/-2/c01/unlisted cluster|keyslot/3/c01
                cluster|countkeysinslot/3/801 cluster|getkeysinslot/4/801
                cluster|slot-stats/-4/c01 asking/1/8001 readonly/1/8c01 readwrite/1/8c01
            """,
        },
        "views": {
            "commands": """
                cluster|myid/2/c01 cluster|myshardid/2/c01 cluster|info/2/c01 cluster|nodes/2/c01
                cluster|replicas/3/c81 cluster|slaves/3/c81 cluster|count-failure-reports/3/c81
                cluster|slots/2/c01 cluster|shards/2/c01 cluster|links/2/c01
            """,
            "adds_to": """
                info:metrics?cluster-enabled info:clients?cluster-enabled
                info:memory?cluster-enabled
            """,
        },
    },
    "sentinel": {
        "commands": {
            "commands": """
                sentinel|help/2/40c01 sentinel/-2/80081 sentinel|myid/2/80081
                sentinel|masters/2/80081 sentinel|master/3/80081 sentinel|replicas/3/80081
                sentinel|slaves/3/80081 sentinel|sentinels/3/80081
                sentinel|get-master-addr-by-name/3/80081 sentinel|is-master-down-by-addr/6/80081
                sentinel|ckquorum/3/80081 sentinel|info-cache/-3/80081
                sentinel|pending-scripts/2/80081
            """,
            "adds_to": """
                info:sentinel?sentinel info:metrics?sentinel
            """,
        },
        "reconfiguration": {
            "commands": """
                sentinel|monitor/6/80081 sentinel|remove/3/80081 sentinel|reset/3/80081
                sentinel|failover/3/80081 sentinel|flushconfig/2/80081 sentinel|set/-5/80081
                sentinel|config/-4/80081 sentinel|debug/-2/80081
                sentinel|simulate-failure/-3/80081
            """,
        },
        "startup": {
            "directives": """
                sentinel
            """,
            "adds_to": """
                start:configure?sentinel start:serve?sentinel
            """,
        },
    },
    "server": {
        "cluster_bus": {
            "adds_to": """
                start:serve?cluster-enabled
            """,
        },
        "process_settings": {
            "settings": """
                daemonize supervised pidfile logfile loglevel syslog-enabled syslog-ident
                syslog-facility oom-score-adj oom-score-adj-values shutdown-on-sigint
                shutdown-on-sigterm
            """,
        },
        "server": {
            "adds_to": """
                debug:pause-cron
            """,
        },
    },
    "store": {
        "openers": {
            "commands": """
                client|configure/-3/813e01 client|serve/5/813e01 client|admit/3/2813e01
            """,
        },
        "receipts": {
            "commands": """
                client|resume/4/2811e01 client|end-session/3/2811e01 client|spoil-watch/2/2811e01
            """,
        },
        "restores": {
            "commands": """
                client|upload/3/803a81 client|restore/2/822a85
            """,
        },
    },
}
