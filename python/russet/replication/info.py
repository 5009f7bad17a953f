"""What INFO says of replication."""

from russet._core import monotonic
from russet.declare.contributions import Fields, reports
from russet.features.info.load import Load
from russet.kernel.engine import Engine
from russet.replication import quorum
from russet.replication import settings as setting
from russet.replication.failover import Failover
from russet.replication.feed import Feed
from russet.replication.link import MasterLink
from russet.replication.own_keys import OwnKeys
from russet.replication.replica import Replica
from russet.replication.role import Replication

_COUNTERS = (
    *("total_net_repl_input_bytes", "total_net_repl_output_bytes"),
    *("sync_full", "sync_partial_ok", "sync_partial_err", "unexpected_error_replies"),
)


@reports("replication")
def _replication(engine: Engine) -> Fields:
    link, feed = engine.part(Replication).link, engine.part(Feed)
    offset, history, backlog = feed.offset, feed.history, feed.history.backlog
    fields: dict[str, object] = {"role": "slave" if link else "master"}
    if link:
        fields |= _link_fields(engine, link, offset)
    fields["connected_slaves"] = len(feed.replicas)
    if quorum.is_required(engine):
        fields["min_slaves_good_slaves"] = engine.part(quorum.Quorum).good_replicas()
    for number, replica in enumerate(feed.replicas.values()):
        fields[f"slave{number}"] = _replica_fields(replica)
    return fields | {
        "master_failover_state": engine.part(Failover).state,
        "master_replid": history.id,
        "master_replid2": history.former_id,
        "master_repl_offset": offset,
        "second_repl_offset": history.branch_offset,
        "repl_backlog_active": backlog is not None,
        "repl_backlog_size": engine.settings[setting.BACKLOG_SIZE],
        "repl_backlog_first_byte_offset": offset + 1 - backlog.size if backlog else 0,
        "repl_backlog_histlen": backlog.size if backlog else 0,
    }


def _link_fields(engine: Engine, link: MasterLink, offset: int) -> Fields:
    idle, down = int(link.idle_seconds or 0), link.down_seconds
    fields: dict[str, object] = {
        "master_host": link.address.host,
        "master_port": link.address.port,
        "master_link_status": "up" if link.is_up else "down",
        "master_last_io_seconds_ago": idle if link.is_up else -1,
        "master_sync_in_progress": link.state == "sync",
        "slave_read_repl_offset": offset,
        "slave_repl_offset": offset,
        "master_current_sync_attempts": link.current_attempts,
        "master_total_sync_attempts": link.attempts,
    }
    if download := link.download:
        fields |= {
            "master_sync_total_bytes": download.size,
            "master_sync_read_bytes": download.received,
            "master_sync_left_bytes": download.size - download.received,
            "master_sync_perc": 100 * download.received / download.size if download.size else 0.0,
            "master_sync_last_io_seconds_ago": idle,
        }
    if link.is_up and link.changed_at is not None:
        fields["master_link_up_since_seconds"] = int(monotonic() - link.changed_at)
        fields["master_client_io_thread"] = 0
    else:
        fields["master_link_down_since_seconds"] = -1 if down is None else int(down)
    fields["total_disconnect_time_sec"] = int(link.earlier_outages + (down or 0))
    if link.error:
        # Clients take a comma and an equals sign for the marks of a list of fields.
        legible = (c if c.isprintable() and c not in ",=" else " " for c in link.error)
        fields["master_link_error"] = "".join(legible)
    return fields | {
        "slave_priority": engine.settings[setting.PRIORITY],
        "slave_read_only": engine.settings[setting.READ_ONLY],
        "replica_announced": engine.settings[setting.ANNOUNCED],
    }


def _replica_fields(replica: Replica) -> Fields:
    return {
        "ip": replica.address.host,
        "port": replica.address.port,
        "state": replica.state,
        "offset": max(replica.offset, 0),
        "lag": replica.lag,
        "io-thread": 0,
    }


@reports("stats")
def _stats(engine: Engine) -> Fields:
    load, own_keys = engine.part(Load), engine.existing(OwnKeys)
    return {
        **{name: engine.counters[name] for name in _COUNTERS},
        "instantaneous_input_repl_kbps": load.per_second("total_net_repl_input_bytes") / 1024,
        "instantaneous_output_repl_kbps": load.per_second("total_net_repl_output_bytes") / 1024,
        "slave_expires_tracked_keys": len(own_keys.tracked) if own_keys else 0,
    }


@reports("memory")
def _memory(engine: Engine) -> Fields:
    feed = engine.part(Feed)
    backlog = feed.history.backlog.memory if feed.history.backlog else 0
    unsent = sum(
        connection.output_size + len(replica.deferred or b"")
        for connection, replica in feed.replicas.items()
    )
    return {
        "mem_replication_backlog": backlog,
        "mem_total_replication_buffers": backlog + unsent,
        "mem_clients_slaves": unsent,
    }
