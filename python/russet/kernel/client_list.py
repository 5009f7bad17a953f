"""A connection's line in CLIENT LIST. Each feature fills in its own fields and flags."""

from russet._core import monotonic
from russet.declare.replies import text
from russet.kernel.engine import Connection

_FLAG_ORDER = "OSgMoPxbtRBdcuAUreTI"
_KIND_FLAGS = {"normal": "", "pubsub": "P", "replica": "S", "master": "M"}


def describe(connection: Connection) -> str:
    fields = _own_fields(connection)
    letters = _own_flags(connection)
    for part in connection.engine.parts():
        more = part.describe(connection)
        letters += str(more.get("flags", ""))
        fields.update(more)
    flags = "".join(flag for flag in _FLAG_ORDER if flag in letters) or "N"
    fields["flags"] = flags.replace("Sg", "g").replace("Mo", "o")  # The links of a slot migration.
    return " ".join(f"{name}={value}" for name, value in fields.items())


def age_seconds(connection: Connection) -> int:
    return int(monotonic() - connection.created)


def queued_bytes(connection: Connection) -> int:
    return connection.queue_size[1]


def buffered_bytes(connection: Connection) -> int:
    return connection.input_size + connection.output_size + queued_bytes(connection)


def _own_flags(connection: Connection) -> str:
    states = {
        "x": connection.in_transaction,
        "r": connection.reads_replica,
        "c": connection.closing,
        "U": connection.address.startswith("/"),
        "e": connection.no_evict,
        "T": connection.no_touch,
    }
    return _KIND_FLAGS[connection.kind] + "".join(flag for flag, state in states.items() if state)


def _own_fields(connection: Connection) -> dict[str, object]:
    last, (pipelines, requests) = connection.last_command, connection.pipelines
    received, free = connection.input_buffer
    return {
        "id": connection.id,
        "addr": connection.address,
        "laddr": connection.local_address,
        "fd": connection.descriptor,
        "name": text(connection.name),
        "age": age_seconds(connection),
        "idle": int(connection.idle_seconds),
        "flags": "",
        "db": connection.db_index,
        "sub": 0,
        "psub": 0,
        "ssub": 0,
        "multi": connection.queue_size[0] if connection.in_transaction else -1,
        "watch": 0,
        "qbuf": received,
        "qbuf-free": free,
        # A request runs where it was read, so its arguments take no memory of their own.
        "argv-mem": 0,
        "multi-mem": queued_bytes(connection),
        "rbs": connection.output_capacity,
        "rbp": connection.peak_output,
        # There is one buffer for replies, which grows, and they are copies that share no value.
        "obl": 0,
        "oll": int(connection.output_size > 0),
        "omem": connection.output_size,
        "omem-shared": 0,
        "omem-unshared": 0,
        "tot-mem": received + connection.output_size + queued_bytes(connection),
        "events": "rw" if connection.output_size else "r",
        "cmd": "NULL" if last is None else connection.engine.catalog.by_number[last].name,
        "user": "(superuser)",
        "redir": -1,
        "resp": connection.protocol,
        "lib-name": text(connection.library_name),
        "lib-ver": text(connection.library_version),
        "io-thread": 0,
        "tot-net-in": connection.bytes_in,
        "tot-net-out": connection.bytes_out,
        "tot-cmds": connection.commands,
        "read-events": connection.reads,
        "avg-pipeline-len-sum": requests,
        "avg-pipeline-len-cnt": pipelines,
    }
