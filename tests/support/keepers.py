"""Finding the keeper of a directory."""

import contextlib

import psutil

from tests.support.waiting import eventually


def keepers_of(directory):
    """Those that are running, whether they serve yet or not."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            if "russet-keeper" in words and str(directory) in words:
                found.append(process)
    return found


def serving_keeper(directory, client):
    """Wait until a keeper has the data, and give its process."""

    def find():
        owner = client.info("server")["process_id"]
        return next((each for each in keepers_of(directory) if each.pid == owner), None)

    return eventually(find, 60)


def kill(process):
    """Return once its locks and sockets have gone, though nobody may be there to reap it."""

    def has_ended():
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
        return True

    with contextlib.suppress(psutil.NoSuchProcess):
        process.kill()
    eventually(has_ended)
