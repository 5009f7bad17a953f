"""Bounded counters and idempotent stream entries, pipeline 16. Valkey has neither."""

from functools import partial

from benches.groups.everyday import words_of
from benches.harness import Row, at_least, running, speed_under_load

ENTRY = "MAXLEN ~ 1000 * sensor # temperature 21.5"
# `#` is a random number below the one beside its command. Of few request IDs, most are repeats.
COMMANDS = {
    "INCREX counter:#": 10_000,
    "INCREX limit:# BYINT 1 UBOUND 1000000 EX 60 ENX": 10_000,
    "INCREX float:# BYFLOAT 0.25 UBOUND 1000 SATURATE PX 60000": 10_000,
    f"XADD events IDMP producer # {ENTRY}": 10**9,
    f"XADD derived IDMPAUTO producer {ENTRY}": 10**9,
    f"XADD many IDMP producer:# # {ENTRY}": 1_000,
    f"XADD repeats IDMP producer # {ENTRY}": 50,
}


def measure(run):
    requests = run.size(160_000, 24_000)
    with running(["russet", "redis"]) as servers:
        for command, numbers in COMMANDS.items():
            if run.wants(command):
                speed = partial(
                    speed_under_load, words=words_of(command), requests=requests, keys=numbers
                )
                yield Row(command, "commands / CPU s", run.alternate(servers, speed), at_least(1.0))
