"""The log of refused commands and failed sign-ins."""

from collections import deque
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

from russet.declare.contributions import Fields, reports
from russet.declare.setting_types import Integer
from russet.declare.settings import Setting
from russet.kernel.client_list import describe
from russet.kernel.engine import Connection, Engine, Part

MAX_LEN = Setting("acllog-max-len", Integer(), 128, "How many entries ACL LOG keeps.")

_COUNTERS = {
    "auth": "acl_access_denied_auth",
    "command": "acl_access_denied_cmd",
    "key": "acl_access_denied_key",
    "channel": "acl_access_denied_channel",
    "tls-cert": "acl_access_denied_tls_cert",
}
# A repeat joins an entry that is among the latest few and no older than this.
_MERGED_ENTRIES, _MERGED_MILLISECONDS = 10, 60_000


class Incident(NamedTuple):
    reason: str
    context: str
    object: bytes
    username: bytes


@dataclass(slots=True, eq=False)
class LogEntry:
    incident: Incident
    id: int
    created: int
    updated: int = 0
    count: int = 0
    client: str = ""


class DenialLog(Part):
    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.entries = deque[LogEntry]()
        """The latest first."""
        self._ids = count()

    def record(self, client: Connection, incident: Incident) -> None:
        self.engine.counters[_COUNTERS[incident.reason]] += 1
        now = self.engine.keyspace.now
        for entry in islice(self.entries, _MERGED_ENTRIES):
            if entry.incident == incident and now - entry.updated <= _MERGED_MILLISECONDS:
                self.entries.remove(entry)
                break
        else:
            entry = LogEntry(incident, next(self._ids), now)
        entry.updated, entry.count, entry.client = now, entry.count + 1, describe(client)
        self.entries.appendleft(entry)
        while len(self.entries) > self.engine.settings[MAX_LEN]:
            self.entries.pop()


@reports("stats")
def _report(engine: Engine) -> Fields:
    return {name: engine.counters[name] for name in _COUNTERS.values()}
