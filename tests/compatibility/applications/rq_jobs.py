"""Jobs for RQ. As a program, it runs a worker on a client of the embedded store at a path."""

import os
import sys
from pathlib import Path

from rq import Worker, get_current_job

import russet


def count_and_give_pid():
    get_current_job().connection.incr("runs")
    return os.getpid()


def succeed_on_attempt(attempt):
    job = get_current_job()
    if job.connection.incr(f"attempts:{job.id}") < attempt:
        raise LookupError("not yet")
    return attempt


def die():
    os._exit(1)


if __name__ == "__main__":
    with russet.Redis(sys.argv[1]) as client:
        Path(sys.argv[1]).with_suffix(".opened").touch()
        Worker(["default"], connection=client).work()
