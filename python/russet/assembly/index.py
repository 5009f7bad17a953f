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
                stream-node-max-bytes stream-node-max-entries stream-idmp-duration
                stream-idmp-maxsize hll-sparse-max-bytes proto-max-bulk-len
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
                acl|load/2/1030c1 acl|save/2/1030c1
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
                acl|help/2/103001 acl/-2/100001 acl|setuser/-3/1030c1 acl|deluser/-3/1030c1
                acl|getuser/3/1030c1 acl|list/2/1030c1 acl|users/2/1030c1 acl|whoami/2/103081
                acl|cat/-2/103081 acl|dryrun/-4/1030c1 acl|genpass/-2/103081 acl|log/-2/1030c1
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
                config|help/2/103001 config/-2/1 config|get/-3/30c1 config|set/-4/30c1
                config|resetstat/2/30c1
            """,
        },
        "debug": {
            "commands": """
                debug/-2/8030c1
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
                command/-1/103001 command|help/2/103001 command|count/2/103001
                command|info/-2/103001 command|docs/-2/103001 command|list/-2/103001
                command|getkeys/-3/103001 command|getkeysandflags/-3/103001
            """,
        },
        "modules": {
            "commands": """
                module|help/2/103001 module/-2/1 module|list/2/c1 module|load/-3/18000c1
                module|loadex/-3/18000c1 module|unload/3/18000c1
            """,
            "directives": """
                loadmodule
            """,
            "adds_to": """
                info:modules
            """,
        },
        "server": {
            "commands": """
                time/1/23001 lolwut/-1/20401
            """,
        },
        "shutdown": {
            "commands": """
                shutdown/-1/41031c1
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
                lua-replicate-commands vset-force-single-threaded-execution
                commandlog-large-reply-max-len commandlog-large-request-max-len
                commandlog-reply-larger-than commandlog-request-larger-than
                extended-redis-compatibility rdma-bind rdma-completion-vector rdma-rx-size
                loading-process-events-interval-bytes rdb-del-sync-files
                dual-channel-replication-enabled repl-disable-tcp-nodelay repl-diskless-sync-delay
                repl-diskless-sync-max-replicas repl-rdb-channel replica-ignore-disk-write-errors
                replica-lazy-flush slave-lazy-flush cluster-compatibility-sample-ratio
                cluster-manual-failover-timeout cluster-message-gossip-perc cluster-ping-interval
                cluster-slot-migration-log-max-len slot-migration-max-failover-repl-bytes
                availability-zone gopher-enabled hash-seed import-mode log-format
                log-timestamp-format mptcp rdma-port tls-auto-reload-interval
                commandlog-execution-slower-than commandlog-slow-execution-max-len
                rdb-version-check repl-mptcp cluster-announce-client-ipv4
                cluster-announce-client-ipv6 cluster-announce-client-port
                cluster-announce-client-tls-port cluster-config-save-behavior cluster-databases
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
                client|help/2/103001 client/-2/100001 client|id/2/103081 client|setname/3/103081
                client|getname/2/103081 client|setinfo/4/103081 client|info/2/103081
                client|list/-2/1030c1 client|kill/-3/1030c1 client|unblock/-3/1030c1
                client|reply/3/103081 client|no-evict/3/1030c1 client|no-touch/3/3081
                client|pause/-3/1030c1 client|unpause/2/1030c1
            """,
        },
        "connection_commands": {
            "commands": """
                ping/-1/120001 echo/2/23001 quit/-1/4163281 reset/1/4163281 auth/-2/4163081
                hello/-1/4163081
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
    "features.hotkeys": {
        "commands": {
            "commands": """
                hotkeys|help/2/103001 hotkeys/-2/1 hotkeys|start/-2/c1 hotkeys|stop/2/c1
                hotkeys|get/2/c1 hotkeys|reset/2/c1
            """,
        },
        "session": {
            "adds_to": """
                info:hotkeys
            """,
        },
    },
    "features.info": {
        "commands": {
            "commands": """
                info/-1/103001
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
                info:server info:clients info:memory info:persistence info:threads info:stats
                info:cpu info:debug info:cluster
            """,
        },
    },
    "features.keys": {
        "commands": {
            "commands": """
                del/-2/31 unlink/-2/20031 exists/-2/20411 touch/-2/20411 type/2/20411 rename/3/31
                renamenx/3/20031 copy/-3/33 move/3/20031 keys/2/401 scan/-2/8000401
                randomkey/1/8000401
            """,
            "settings": """
                lazyexpire-nested-arbitrary-keys
            """,
        },
        "databases": {
            "commands": """
                dbsize/1/20401 flushdb/-1/21 flushall/-1/21 swapdb/3/20021 select/2/23001
            """,
        },
        "expiry": {
            "commands": """
                expire/-3/20031 pexpire/-3/20031 expireat/-3/20031 pexpireat/-3/20031
                pexpiretime/2/20411 expiretime/2/20411 pttl/2/20411 ttl/2/20411 persist/2/20031
            """,
            "adds_to": """
                debug:set-allow-access-expired
            """,
        },
        "sort": {
            "commands": """
                sort/-2/2000033 sort_ro/-2/2000411
            """,
        },
    },
    "features.latency": {
        "commands": {
            "commands": """
                latency|help/2/103001 latency/-2/1 latency|latest/2/30c1 latency|history/3/30c1
                latency|reset/-2/30c1 latency|graph/3/30c1 latency|doctor/2/30c1
                latency|histogram/-2/30c1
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
                memory|help/2/103001 memory/-2/1 memory|usage/-3/411 memory|stats/2/1
                memory|doctor/2/1 memory|malloc-stats/2/1 memory|purge/2/1
            """,
        },
        "key_sizes": {
            "settings": """
                key-memory-histograms
            """,
            "adds_to": """
                info:keysizes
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
                object|help/2/103001 object/-2/1 object|encoding/3/411 object|refcount/3/411
                object|idletime/3/411 object|freq/3/411
            """,
        },
    },
    "features.monitoring": {
        "monitor": {
            "commands": """
                monitor/1/30c1
            """,
        },
        "slowlog": {
            "commands": """
                slowlog|help/2/103001 slowlog/-2/1 slowlog|get/-2/3041 slowlog|len/2/3041
                slowlog|reset/2/3041
            """,
            "settings": """
                slowlog-log-slower-than slowlog-max-len slowlog-entry-max-argc
                slowlog-entry-max-string-len
            """,
            "adds_to": """
                info:stats
            """,
        },
    },
    "features.network": {
        "settings": {
            "settings": """
                port metrics-port bind bind-source-addr socket-mark-id tcp-backlog tcp-keepalive
                unixsocket unixsocketperm unixsocketgroup maxclients timeout protected-mode
                tls-port tls-cert-file tls-key-file tls-key-file-pass tls-client-cert-file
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
                subscribe/-2/103883 psubscribe/-2/103883 ssubscribe/-2/3893 unsubscribe/-1/103881
                punsubscribe/-1/103881 sunsubscribe/-1/3891 publish/3/1a3801 spublish/3/a3811
                pubsub|help/2/103001 pubsub/-2/1 pubsub|channels/-2/3801
                pubsub|shardchannels/-2/3801 pubsub|numsub/-2/3801 pubsub|shardnumsub/-2/3801
                pubsub|numpat/2/3801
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
        "debugger.commands": {
            "commands": """
                script|debug/3/81
            """,
        },
        "function_commands": {
            "commands": """
                fcall/-3/2486099 fcall_ro/-3/2406499 function|help/2/103001 function/-2/1
                function|load/-3/a3 function|delete/3/a1 function|flush/-2/a1 function|dump/2/81
                function|restore/-3/a3 function|list/-2/81 function|stats/2/4000081
                function|kill/2/4000081
            """,
        },
        "machine": {
            "settings": """
                lua-enable-deprecated-api lua-enable-insecure-api
            """,
        },
        "script_commands": {
            "commands": """
                eval/-3/2486099 eval_ro/-3/2406499 evalsha/-3/2486099 evalsha_ro/-3/2406499
                script|help/2/103001 script/-2/1 script|load/3/2081 script|exists/-3/81
                script|flush/-2/81 script|kill/2/4000081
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
                client|tracking/-3/103081 client|caching/3/103081 client|getredir/2/103081
                client|trackinginfo/2/103081
            """,
        },
    },
    "features.transactions": {
        "commands": {
            "commands": """
                multi/1/4023281 exec/1/b289 discard/1/4023281 watch/-2/4023291 unwatch/1/4023081
            """,
        },
        "watching": {
            "adds_to": """
                info:clients
            """,
        },
    },
    "types.string": {
        "commands": {
            "commands": """
                get/2/20411 set/-3/33 setnx/3/20033 setex/4/33 psetex/4/33 getset/3/20033
                getdel/2/20031 getex/-2/20031 mget/-2/20411 mset/-3/33 msetnx/-3/33
                msetex/-4/2000033 delex/-2/20031 delifeq/3/20031 digest/2/20411 strlen/2/20411
                append/3/20033 setrange/4/33 getrange/4/411 substr/4/411 incr/2/20033 decr/2/20033
                incrby/3/20033 decrby/3/20033 incrbyfloat/3/20033 increx/-2/20033 lcs/-3/411
            """,
        },
    },
    "types.list": {
        "commands": {
            "commands": """
                lpush/-3/20033 rpush/-3/20033 lpushx/-3/20033 rpushx/-3/20033 lpop/-2/20031
                rpop/-2/20031 lmpop/-4/2000031 lmove/5/33 rpoplpush/3/33 llen/2/20411 lrange/4/411
                lindex/3/411 lpos/-3/411 lset/4/33 linsert/5/33 lrem/4/31 ltrim/4/31 blpop/-3/35
                brpop/-3/35 blmpop/-5/2000035 blmove/6/37 brpoplpush/4/37
            """,
        },
        "debug": {
            "adds_to": """
                debug:quicklist-packed-threshold debug:listpack
            """,
        },
    },
    "types.hash": {
        "commands": {
            "commands": """
                hset/-4/20033 hmset/-4/20033 hsetnx/4/20033 hincrby/4/20033 hincrbyfloat/4/20033
                hdel/-3/20031 hgetdel/-5/20031 hget/3/20411 hmget/-3/20411 hexists/3/20411
                hstrlen/3/20411 hlen/2/20411 hgetall/2/411 hkeys/2/411 hvals/2/411
                hrandfield/-2/411 hscan/-3/411
            """,
        },
        "field_expiry": {
            "commands": """
                hexpire/-6/20031 hpexpire/-6/20031 hexpireat/-6/20031 hpexpireat/-6/20031
                httl/-5/20411 hpttl/-5/20411 hexpiretime/-5/20411 hpexpiretime/-5/20411
                hpersist/-5/20031 hgetex/-5/20031 hsetex/-6/20033
            """,
        },
    },
    "types.set": {
        "commands": {
            "commands": """
                sadd/-3/20033 srem/-3/20031 smove/4/20031 scard/2/20411 sismember/3/20411
                smismember/-3/20411 smembers/2/411 srandmember/-2/411 spop/-2/20031 sscan/-3/411
                sinter/-2/411 sinterstore/-3/33 sintercard/-3/2000411 sunion/-2/411
                sunionstore/-3/33 sdiff/-2/411 sdiffstore/-3/33
            """,
        },
    },
    "types.zset": {
        "algebra": {
            "commands": """
                zunion/-3/2000411 zinter/-3/2000411 zdiff/-3/2000411 zunionstore/-4/2000033
                zinterstore/-4/2000033 zdiffstore/-4/2000033 zintercard/-3/2000411
            """,
        },
        "commands": {
            "commands": """
                zadd/-4/20033 zincrby/4/20033 zrem/-3/20031 zcard/2/20411 zscore/3/20411
                zmscore/-3/20411 zrank/-3/20411 zrevrank/-3/20411 zrandmember/-2/411 zscan/-3/411
                zpopmin/-2/20031 zpopmax/-2/20031 zmpop/-4/2000031 bzpopmin/-3/20035
                bzpopmax/-3/20035 bzmpop/-5/2000035
            """,
        },
        "ranges": {
            "commands": """
                zrange/-4/411 zrangestore/-5/33 zrevrange/-4/411 zrangebyscore/-4/411
                zrevrangebyscore/-4/411 zrangebylex/-4/411 zrevrangebylex/-4/411 zcount/4/20411
                zlexcount/4/20411 zremrangebyrank/4/31 zremrangebyscore/4/31 zremrangebylex/4/31
            """,
        },
    },
    "types.stream": {
        "claims": {
            "commands": """
                xpending/-3/411 xnack/-7/20031 xclaim/-6/20031 xautoclaim/-6/20031
            """,
        },
        "entries": {
            "commands": """
                xadd/-5/20033 xtrim/-4/31 xdel/-3/20031 xdelex/-5/20031 xlen/2/20411 xrange/-4/411
                xrevrange/-4/411 xsetid/-3/20033
            """,
        },
        "groups": {
            "commands": """
                xack/-4/20031 xackdel/-6/20031 xgroup|help/2/103001 xgroup/-2/1
                xgroup|create/-5/33 xgroup|setid/-5/31 xgroup|destroy/4/31
                xgroup|createconsumer/5/33 xgroup|delconsumer/5/31
            """,
        },
        "info": {
            "commands": """
                xinfo|help/2/103001 xinfo/-2/1 xinfo|stream/-3/411 xinfo|groups/3/411
                xinfo|consumers/4/411
            """,
        },
        "producers": {
            "commands": """
                xcfgset/-2/20031 xidmprecord/5/20033
            """,
        },
        "reading": {
            "commands": """
                xread/-4/2000415 xreadgroup/-7/2000035
            """,
        },
    },
    "types.array": {
        "commands": {
            "commands": """
                arset/-4/20033 arinsert/-3/20033 arring/-4/33 armset/-4/20033 arseek/3/20031
                ardel/-3/20031 ardelrange/-4/31 arget/3/20411 armget/-3/20411 argetrange/4/411
                arlastitems/-3/411 arscan/-4/411 argrep/-6/411 arop/-5/411 arcount/2/20411
                arlen/2/20411 arnext/2/20411 arinfo/-2/411
            """,
        },
        "settings": {
            "settings": """
                array-slice-size array-sparse-kmax array-sparse-kmin
            """,
        },
    },
    "types.bitmap": {
        "commands": {
            "commands": """
                getbit/3/20411 setbit/4/33 bitcount/-2/411 bitpos/-3/411 bitop/-4/33
                bitfield/-2/33 bitfield_ro/-2/20411
            """,
        },
    },
    "types.hyperloglog": {
        "commands": {
            "commands": """
                pfadd/-2/20033 pfcount/-2/80411 pfmerge/-2/33 pfdebug/3/73 pfselftest/1/41
            """,
        },
    },
    "types.geo": {
        "commands": {
            "commands": """
                geoadd/-5/33 geopos/-2/411 geohash/-2/411 geodist/-4/411 geosearch/-7/411
                geosearchstore/-8/33 georadius/-6/2000033 georadius_ro/-6/411
                georadiusbymember/-5/2000033 georadiusbymember_ro/-5/411
            """,
        },
    },
    "types.bloom": {
        "commands": {
            "commands": """
                bf.reserve/-4/10000033 bf.add/3/10000033 bf.madd/-3/10000033 bf.insert/-4/10000033
                bf.exists/3/10020411 bf.mexists/-3/10020411 bf.card/2/10020411 bf.info/-2/10020411
                bf.debug/2/10020411 bf.scandump/3/10020411 bf.loadchunk/4/10000033
            """,
        },
        "module": {
            "adds_to": """
                module:bf:80800
            """,
        },
        "settings": {
            "settings": """
                bf-error-rate bf-initial-size bf-expansion-factor
            """,
        },
    },
    "types.cuckoo": {
        "commands": {
            "commands": """
                cf.reserve/-3/10000033 cf.add/3/10000033 cf.addnx/3/10000033 cf.insert/-4/10000033
                cf.insertnx/-4/10000033 cf.exists/3/10020411 cf.mexists/-3/10020411
                cf.count/3/10020411 cf.del/3/10020031 cf.compact/2/10020031 cf.info/2/10020411
                cf.debug/2/10020411 cf.scandump/3/10020411 cf.loadchunk/4/10000033
            """,
        },
        "settings": {
            "settings": """
                cf-bucket-size cf-initial-size cf-max-iterations cf-expansion-factor
                cf-max-expansions
            """,
        },
    },
    "types.cms": {
        "commands": {
            "commands": """
                cms.initbydim/4/10000033 cms.initbyprob/4/10000033 cms.incrby/-4/10000033
                cms.query/-3/10000411 cms.merge/-4/12000033 cms.info/2/10000411
            """,
        },
    },
    "types.topk": {
        "commands": {
            "commands": """
                topk.reserve/-3/10000033 topk.add/-3/10000033 topk.incrby/-4/10000033
                topk.query/-3/10000411 topk.count/-3/10000411 topk.list/-2/10000411
                topk.info/2/10000411
            """,
        },
    },
    "types.tdigest": {
        "commands": {
            "commands": """
                tdigest.create/-2/10000033 tdigest.reset/2/10000033 tdigest.add/-3/10000033
                tdigest.merge/-4/12000033 tdigest.min/2/10000411 tdigest.max/2/10000411
                tdigest.quantile/-3/10000411 tdigest.cdf/-3/10000411 tdigest.rank/-3/10000411
                tdigest.revrank/-3/10000411 tdigest.byrank/-3/10000411
                tdigest.byrevrank/-3/10000411 tdigest.trimmed_mean/4/10000411
                tdigest.info/2/10000411
            """,
        },
    },
    "types.timeseries": {
        "definitions": {
            "commands": """
                ts.create/-2/10000033 ts.alter/-2/10000033 ts.createrule/-5/10020031
                ts.deleterule/3/10000031 ts.info/-2/10000411
            """,
        },
        "labels": {
            "commands": """
                ts.queryindex/-2/10000401 ts.mget/-3/10000401 ts.mrange/-4/10000401
                ts.mrevrange/-4/10000401
            """,
        },
        "module": {
            "settings": """
                ts-compaction-policy ts-retention-policy ts-duplicate-policy ts-chunk-size-bytes
                ts-encoding ts-ignore-max-time-diff ts-ignore-max-val-diff ts-num-threads
                ts-libmr-protocol
            """,
            "adds_to": """
                module:timeseries:80800
            """,
        },
        "ranges": {
            "commands": """
                ts.get/-2/10000411 ts.range/-4/10000411 ts.revrange/-4/10000411
            """,
        },
        "samples": {
            "commands": """
                ts.add/-4/10000033 ts.madd/-4/10000033 ts.incrby/-3/10000033 ts.decrby/-3/10000033
                ts.del/4/10000031
            """,
        },
    },
    "types.json": {
        "arrays": {
            "commands": """
                json.arrappend/-3/10000033 json.arrinsert/-5/10000033 json.arrpop/-2/10000031
                json.arrtrim/5/10000031 json.arrlen/-2/10000411 json.arrindex/-4/10000411
            """,
        },
        "commands": {
            "commands": """
                json.set/-4/10000033 json.mset/-4/10000033 json.merge/-4/10000033
                json.get/-2/10000411 json.mget/-3/10000411 json.del/-2/10000031
                json.forget/-2/10000031 json.clear/-2/10000031 json.type/-2/10000411
                json.resp/-2/10000411 json.objkeys/-2/10000411 json.objlen/-2/10000411
                json.debug/-2/12400411
            """,
        },
        "module": {
            "adds_to": """
                module:ReJSON:80800
            """,
        },
        "scalars": {
            "commands": """
                json.numincrby/4/10000031 json.nummultby/4/10000031 json.numpowby/4/10000031
                json.toggle/3/10000031 json.strappend/-3/10000033 json.strlen/-2/10000411
            """,
        },
    },
    "persistence": {
        "commands": {
            "commands": """
                save/1/10001c1 bgsave/-1/10000c1 lastsave/1/23001 bgrewriteaof/1/10000c1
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
                dump/2/411 restore/-4/33 restore-asking/-4/10033
            """,
        },
        "info": {
            "adds_to": """
                info:persistence info:memory
            """,
        },
        "migration": {
            "commands": """
                migrate/-6/2000031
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
                aof-load-corrupt-tail-max-size aof-disable-auto-gc key-load-delay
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
                config|rewrite/2/30c1
            """,
        },
    },
    "replication": {
        "commands": {
            "commands": """
                slaveof/3/10020c1 replicaof/3/10020c1 role/1/123081
            """,
            "adds_to": """
                debug:change-repl-id
            """,
        },
        "failover": {
            "commands": """
                failover/-1/20c1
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
                sync/1/10001c1 psync/-3/10001c1 replconf/-1/40030c1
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
                cluster|help/2/103001 cluster/-2/1
            """,
        },
        "member": {
            "adds_to": """
                start:configure?cluster-enabled start:load?cluster-enabled
            """,
        },
        "migration_commands": {
            "commands": """
                cluster|migration/-4/1002041 cluster|syncslots/-3/1002041
                cluster|flushslot/-2/3001/unlisted trimslots/-5/21
            """,
        },
        "node_commands": {
            "commands": """
                cluster|meet/-4/1002041 cluster|forget/3/1002041 cluster|replicate/3/1002041
                cluster|failover/-2/1002041 cluster|reset/-2/20c1
                cluster|set-config-epoch/3/1002041 cluster|bumpepoch/2/1002041
                cluster|saveconfig/2/1002041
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
                cluster-preferred-endpoint-type cluster-slot-migration-handoff-max-lag-bytes
                cluster-slot-migration-write-pause-timeout
                cluster-slot-migration-sync-buffer-drain-timeout
                cluster-slot-migration-max-archived-tasks replica-full-sync-buffer-limit
            """,
        },
        "slot_commands": {
            "commands": """
                cluster|addslots/-3/1002041 cluster|addslotsrange/-4/1002041
                cluster|delslots/-3/1002041 cluster|delslotsrange/-4/1002041
                cluster|flushslots/2/1002041 cluster|setslot/-4/1002041 cluster|keyslot/3/3001
                cluster|countkeysinslot/3/2001 cluster|getkeysinslot/4/2001 asking/1/20001
                readonly/1/23001 readwrite/1/23001
            """,
        },
        "slot_stats": {
            "commands": """
                cluster|slot-stats/-4/3001
            """,
            "settings": """
                cluster-slot-stats-enabled
            """,
            "adds_to": """
                start:load?cluster-slot-stats-enabled
            """,
        },
        "views": {
            "commands": """
                cluster|myid/2/3001 cluster|myshardid/2/3001 cluster|info/2/3001
                cluster|nodes/2/3001 cluster|replicas/3/3041 cluster|slaves/3/3041
                cluster|count-failure-reports/3/3041 cluster|slots/2/3001 cluster|shards/2/3001
                cluster|links/2/3001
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
                sentinel|help/2/103001 sentinel/-2/200041 sentinel|myid/2/200041
                sentinel|masters/2/200041 sentinel|master/3/200041 sentinel|replicas/3/200041
                sentinel|slaves/3/200041 sentinel|sentinels/3/200041
                sentinel|get-master-addr-by-name/3/200041 sentinel|is-master-down-by-addr/6/200041
                sentinel|ckquorum/3/200041 sentinel|info-cache/-3/200041
                sentinel|pending-scripts/2/200041
            """,
            "adds_to": """
                info:sentinel?sentinel info:metrics?sentinel
            """,
        },
        "reconfiguration": {
            "commands": """
                sentinel|monitor/6/200041 sentinel|remove/3/200041 sentinel|reset/3/200041
                sentinel|failover/3/200041 sentinel|flushconfig/2/200041 sentinel|set/-5/200041
                sentinel|config/-4/200041 sentinel|debug/-2/200041
                sentinel|simulate-failure/-3/200041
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
                start:configure?cluster-enabled start:serve?cluster-enabled
            """,
        },
        "import_sockets": {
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
                client|configure/-3/4f181 client|serve/5/4f181 client|admit/3/404f181
            """,
        },
        "receipts": {
            "commands": """
                client|resume/4/4047181 client|end-session/3/4047181 client|spoil-watch/2/4047181
                client|resubscribe/3/4047181
            """,
        },
        "restores": {
            "commands": """
                client|upload/3/e1c1 client|restore/2/8a1c5
            """,
        },
    },
}
