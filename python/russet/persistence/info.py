"""The persistence section of INFO."""

from russet._core import monotonic
from russet.declare.contributions import Fields, reports
from russet.kernel.engine import Engine
from russet.persistence.data import Persistence
from russet.persistence.jobs import Job


@reports("persistence")
def _report(engine: Engine) -> Fields:
    persistence = engine.part(Persistence)
    saver, log, loaded = persistence.saver, persistence.log, persistence.loaded
    job, writer = saver.job or log.job, log.writer
    done, total = (job.snapshot.keys_written, job.snapshot.keys) if job else (0, 0)
    copied = job.snapshot.bytes_copied if job else 0
    fields: dict[str, object] = {
        # The count only rises while a job runs, and it is read afresh each time.
        "current_cow_peak": copied,
        "current_cow_size": copied,
        "current_cow_size_age": 0,
        "current_fork_perc": 100 * done / max(total, 1),
        "current_save_keys_processed": done,
        "current_save_keys_total": total,
        "rdb_changes_since_last_save": saver.unsaved_changes,
        "rdb_bgsave_in_progress": saver.job is not None,
        "rdb_last_save_time": saver.last_save_time,
        "rdb_last_bgsave_status": _status(saver.track.failures),
        "rdb_last_bgsave_time_sec": saver.track.last_seconds,
        "rdb_current_bgsave_time_sec": _seconds_so_far(saver.job),
        "rdb_saves": saver.track.started,
        "rdb_saves_consecutive_failures": saver.track.failures,
        "rdb_last_cow_size": saver.track.last_bytes_copied,
        "rdb_last_load_keys_expired": loaded.keys_expired if loaded else 0,
        "rdb_last_load_keys_loaded": loaded.keys_loaded if loaded else 0,
        "aof_enabled": writer is not None,
        "aof_rewrite_in_progress": log.job is not None,
        "aof_rewrite_scheduled": log.is_scheduled,
        "aof_last_rewrite_time_sec": log.track.last_seconds,
        "aof_current_rewrite_time_sec": _seconds_so_far(log.job),
        "aof_last_bgrewrite_status": _status(log.track.failures),
        "aof_rewrites": log.track.started,
        "aof_rewrites_consecutive_failures": log.track.failures,
        "aof_last_write_status": _status(writer and writer.refusal),
        "aof_last_cow_size": log.track.last_bytes_copied,
        "module_fork_in_progress": 0,
        "module_fork_last_cow_size": 0,
    }
    if writer:
        fields |= {
            "aof_current_size": log.size,
            "aof_base_size": log.size_after_rewrite,
            "aof_pending_rewrite": log.is_scheduled,
            "aof_buffer_length": writer.backlog,
            "aof_pending_bio_fsync": 0,
            "aof_delayed_fsync": 0,
        }
    return fields


@reports("memory")
def _buffer(engine: Engine) -> Fields:
    writer = engine.part(Persistence).log.writer
    return {"mem_aof_buffer": writer.backlog if writer else 0}


def _status(trouble: object) -> str:
    return "err" if trouble else "ok"


def _seconds_so_far(job: Job | None) -> int:
    return int(monotonic() - job.started) if job else -1
