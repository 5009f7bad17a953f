"""Sentinels in processes of their own, and the servers that they watch."""

import contextlib

from redis.sentinel import Sentinel

from tests.support.servers import ServerProcess, server_command
from tests.support.waiting import eventually
from tests.support.wire import info_fields

NAME = "shop"


def fields(reply):
    return {
        name.decode(): value.decode() for name, value in zip(reply[::2], reply[1::2], strict=True)
    }


class SentinelProcess(ServerProcess):
    """It is started from its file alone, which is given a port and then `lines`."""

    def __init__(self, kind, directory, *lines, port=None):
        super().__init__(kind, directory, port=port)
        self.file = self.directory / "sentinel.conf"
        self.file.write_text("\n".join([f"port {self.port}", "bind 127.0.0.1", *lines, ""]))

    def command_line(self):
        return [*server_command(self.kind), str(self.file), "--sentinel"]

    def __call__(self, *words):
        with self.client() as client:
            return client("SENTINEL", *words)

    def master(self):
        return fields(self("MASTER", NAME))

    def master_port(self):
        return int(self("GET-MASTER-ADDR-BY-NAME", NAME)[1])


def replication_of(server):
    """The fields of INFO replication; none if a Sentinel has just closed the server's clients."""
    with contextlib.suppress(ConnectionError), server.client() as client:
        return info_fields(client, "replication")
    return {}


def follows(replica, master):
    info = replication_of(replica)
    return (info.get("master_port"), info.get("master_link_status")) == (str(master.port), "up")


class Deployment(contextlib.ExitStack):
    """A master, its replicas and their Sentinels, of the given kinds, once all know each other."""

    def __init__(self, directory, servers, sentinels, *lines, quorum=2):
        super().__init__()
        with contextlib.ExitStack() as started:
            self._start(started, directory, servers, sentinels, lines, quorum)
            self.enter_context(started.pop_all())

    def _start(self, started, directory, servers, sentinels, lines, quorum):
        self.servers = []
        for at, kind in enumerate(servers):
            master = ("127.0.0.1", self.servers[0].port) if at else None
            server = ServerProcess(
                kind, directory / f"server{at}", replicaof=master, repl_diskless_sync_delay=0
            )
            self.servers.append(started.enter_context(server))
        eventually(lambda: all(follows(replica, self.servers[0]) for replica in self.servers[1:]))
        lines = (
            f"sentinel monitor {NAME} 127.0.0.1 {self.servers[0].port} {quorum}",
            f"sentinel down-after-milliseconds {NAME} 1000",
            f"sentinel failover-timeout {NAME} 5000",
            *lines,
        )
        self.sentinels = [
            started.enter_context(SentinelProcess(kind, directory / f"sentinel{at}", *lines))
            for at, kind in enumerate(sentinels)
        ]
        counts = {
            "num-slaves": str(len(servers) - 1),
            "num-other-sentinels": str(len(sentinels) - 1),
        }
        eventually(lambda: all(counts.items() <= s.master().items() for s in self.sentinels), 60)

    def redis_py(self, **options):
        return Sentinel([("127.0.0.1", sentinel.port) for sentinel in self.sentinels], **options)

    def agreed_master(self):
        """The live server that every live Sentinel names and every other live server follows."""
        ports = {s.master_port() for s in self.sentinels if s.process.poll() is None}
        live = [server for server in self.servers if server.process.poll() is None]
        master = next((server for server in live if ports == {server.port}), None)
        if master and all(follows(server, master) for server in live if server is not master):
            return master
        return None
