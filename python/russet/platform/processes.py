"""This thread, and other processes as far as this one may see them."""

import os
import resource


def thread_usage() -> resource.struct_rusage | None:
    """That of the calling thread. Only Linux tells."""
    whose = getattr(resource, "RUSAGE_THREAD", None)
    return None if whose is None else resource.getrusage(whose)


def programs_working_in(directory: os.PathLike[str]) -> set[str]:
    """The names of those whose working directory it is. Only Linux tells."""
    found = set()
    for process in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
        try:
            if os.path.samefile(directory, f"/proc/{process}/cwd"):
                with open(f"/proc/{process}/comm", "rb") as name:
                    found.add(os.fsdecode(name.read().strip()))
        except OSError:
            continue  # It has ended, or is another user's.
    return found
