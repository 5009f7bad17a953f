"""The name and the type that redis_exporter gives to each plain field of INFO, without `redis_`."""


def _suffixed(suffix: str, fields: str) -> dict[str, str]:
    return {field: field + suffix for field in fields.split()}


_AS_THEY_ARE = """
    aof_buffer_length aof_delayed_fsync aof_enabled aof_last_bgrewrite_status aof_last_write_status
    aof_pending_bio_fsync aof_pending_rewrite aof_rewrite_in_progress aof_rewrite_scheduled
    async_loading blocked_clients clients_in_timeout_table configured_hz connected_clients
    connected_slaves hz io_threads_active lazyfree_pending_objects lazyfreed_objects
    master_repl_offset mem_clients_normal mem_clients_slaves mem_fragmentation_bytes
    mem_fragmentation_ratio module_fork_in_progress module_fork_last_cow_size
    number_of_cached_scripts number_of_functions number_of_libraries process_id pubsub_channels
    pubsub_clients pubsub_patterns pubsubshard_channels rdb_bgsave_in_progress
    rdb_changes_since_last_save rdb_last_bgsave_status repl_backlog_first_byte_offset
    second_repl_offset sentinel_masters sentinel_running_scripts sentinel_scripts_queue_length
    sentinel_simulate_failure_flags sentinel_tilt slave_expires_tracked_keys slave_priority
    total_blocking_keys total_blocking_keys_on_nokey total_watched_keys tracking_clients
    tracking_total_items tracking_total_keys tracking_total_prefixes uptime_in_seconds
    watching_clients instantaneous_eventloop_cycles_per_sec instantaneous_eventloop_duration_usec
"""
_SIZES = """
    aof_base_size aof_current_size aof_last_cow_size client_recent_max_input_buffer
    client_recent_max_output_buffer mem_aof_buffer mem_cluster_links mem_replication_backlog
    mem_total_replication_buffers rdb_last_cow_size total_system_memory
"""
_USES_OF_MEMORY = """
    dataset functions lua overhead peak rss scripts scripts_eval startup vm_eval vm_functions
"""
_TOTALS = """
    acl_access_denied_auth acl_access_denied_channel acl_access_denied_cmd acl_access_denied_key
    client_output_buffer_limit_disconnections client_query_buffer_limit_disconnections
    evicted_clients evicted_keys evicted_scripts expired_keys expired_subkeys keyspace_hits
    keyspace_misses rejected_connections eventloop_cycles
"""
_TRAFFIC = """
    commands_processed connections_received net_input_bytes net_output_bytes net_repl_input_bytes
    net_repl_output_bytes
"""
_COUNTED_AS_THEY_ARE = """
    total_error_replies total_reads_processed total_writes_processed unexpected_error_replies
    dump_payload_sanitizations io_threaded_reads_processed io_threaded_writes_processed
"""

GAUGES = {
    **_suffixed("", _AS_THEY_ARE),
    **_suffixed("_bytes", _SIZES),
    **_suffixed("_total", "migrate_cached_sockets rdb_saves"),
    **{f"used_memory_{use}": f"memory_used_{use}_bytes" for use in _USES_OF_MEMORY.split()},
    "aof_current_rewrite_time_sec": "aof_current_rewrite_duration_sec",
    "aof_last_rewrite_time_sec": "aof_last_rewrite_duration_sec",
    "cluster_stats_messages_received": "cluster_messages_received_total",
    "cluster_stats_messages_sent": "cluster_messages_sent_total",
    "current_eviction_exceeded_time": "current_eviction_exceeded_time_ms",
    "expired_stale_perc": "expired_stale_percentage",
    "expired_time_cap_reached_count": "expired_time_cap_reached_total",
    "loading": "loading_dump_file",
    "maxclients": "max_clients",
    "maxmemory": "memory_max_bytes",
    "mem_not_counted_for_evict": "mem_not_counted_for_eviction_bytes",
    "rdb_current_bgsave_time_sec": "rdb_current_bgsave_duration_sec",
    "rdb_last_bgsave_time_sec": "rdb_last_bgsave_duration_sec",
    "rdb_last_load_keys_expired": "rdb_last_load_expired_keys",
    "rdb_last_load_keys_loaded": "rdb_last_load_loaded_keys",
    "rdb_last_save_time": "rdb_last_save_timestamp_seconds",
    "repl_backlog_active": "repl_backlog_is_active",
    "repl_backlog_histlen": "repl_backlog_history_bytes",
    "repl_backlog_size": "replication_backlog_bytes",
    "sync_full": "replica_resyncs_full",
    "sync_partial_err": "replica_partial_resync_denied",
    "sync_partial_ok": "replica_partial_resync_accepted",
    "used_memory": "memory_used_bytes",
    "used_memory_vm_total": "memory_used_vm_total",
}
COUNTERS = {
    **_suffixed("", _COUNTED_AS_THEY_ARE),
    **_suffixed("_total", _TOTALS),
    **{f"total_{what}": f"{what}_total" for what in _TRAFFIC.split()},
    **{
        f"used_cpu_{mode}{whose}": f"cpu_{mode}{whose}_seconds_total"
        for whose in ("", "_children", "_main_thread")
        for mode in ("sys", "user")
    },
    "eventloop_duration_cmd_sum": "eventloop_duration_cmd_sum_usec_total",
    "eventloop_duration_sum": "eventloop_duration_sum_usec_total",
    "expire_cycle_cpu_milliseconds": "expire_cycle_cpu_time_ms_total",
    "total_eviction_exceeded_time": "eviction_exceeded_time_ms_total",
}
