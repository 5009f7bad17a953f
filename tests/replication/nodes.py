"""A server of any kind, with a connection to it and its view of replication."""

import contextlib
import signal

import psutil

from tests.support.waiting import eventually
from tests.support.wire import OK, info_fields

MIXED_PAIRS = [("russet", "redis"), ("russet", "valkey"), ("redis", "russet"), ("valkey", "russet")]
PAIRS = [("russet", "russet"), *MIXED_PAIRS]
"""The kinds of a master and of its replica."""


class Node:
    def __init__(self, server):
        self.server, self.kind, self.port, self.log = server, server.kind, server.port, server.log
        self.client = server.client()

    def __call__(self, *words):
        return self.client(*words)

    def __getitem__(self, field):
        """One of INFO's."""
        value = info_fields(self.client).get(field)
        return int(value) if value and len(value) < 20 and value.lstrip("-").isdigit() else value

    @property
    def is_linked(self):
        return self["master_link_status"] == "up"

    @property
    def syncs(self):
        """How many full ones it has served, and how many partial."""
        return self["sync_full"], self["sync_partial_ok"]

    def follow(self, master):
        assert self("REPLICAOF", "127.0.0.1", master.port) == OK

    def configure(self, **settings):
        for name, value in settings.items():
            assert self("CONFIG", "SET", name.replace("_", "-"), value) == OK

    def catch_up(self, master):
        """Wait until it has all that a master has now."""
        eventually(lambda: self.is_linked and self["master_replid"] == master["master_replid"])
        offset = master["master_repl_offset"]
        eventually(lambda: self["slave_repl_offset"] >= offset)

    def restart(self):
        self.disconnect()
        self.server.start()
        self.client = self.server.client()

    def disconnect(self):
        self.client.close()

    @contextlib.contextmanager
    def frozen(self):
        self.server.process.send_signal(signal.SIGSTOP)
        process = psutil.Process(self.server.process.pid)
        try:
            eventually(lambda: process.status() == psutil.STATUS_STOPPED)
            yield
        finally:
            self.server.process.send_signal(signal.SIGCONT)
