"""The memory of the machine and of this process, and Linux's OOM score."""

import os
import resource
import sys

OOM_SCORE_FILE = "/proc/self/oom_score_adj"


def system_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()


def resident_memory() -> int:
    """That of the whole process. Where there is no /proc, the most that it has been."""
    try:
        with open("/proc/self/statm", "rb") as file:
            return int(file.read().split()[1]) * resource.getpagesize()
    except OSError:
        most = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return most if sys.platform == "darwin" else most * 1024


def read_oom_score() -> int:
    """It raises `OSError` on a system that has none, as `write_oom_score` does."""
    with open(OOM_SCORE_FILE, "rb") as file:
        return int(file.read())


def write_oom_score(score: int) -> None:
    with open(OOM_SCORE_FILE, "wb") as file:
        file.write(b"%d" % max(-1000, min(score, 1000)))
