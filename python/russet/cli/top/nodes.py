"""Finding the servers that belong with the one that was named, and reading their figures."""

import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from russet.cli.target import Target, describe

_SECONDS_TO_ANSWER = 2
_SLOW_COMMANDS = 16
_MOST_AT_ONCE = 16


@dataclass(frozen=True)
class Reading:
    """One server at one moment. Without `info`, it did not answer, and `problem` says why."""

    taken: float
    info: dict[str, Any] = field(default_factory=dict)
    seconds_to_ping: float = 0
    slow_commands: list[dict[str, Any]] = field(default_factory=list)
    peers: set[tuple[str, int]] = field(default_factory=set)
    problem: str = ""


class Node:
    def __init__(self, target: Target) -> None:
        self.name = describe(target)
        self.address: tuple[str, int] = target["host"], target["port"]
        limits = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _SECONDS_TO_ANSWER)
        options: Target = target | limits | {"protocol": 2, "retry": Retry(NoBackoff(), 0)}
        self.client: Any = redis.Redis(**options)
        self.earlier = self.latest = Reading(time.monotonic())

    @property
    def is_master(self) -> bool:
        return self.latest.info.get("role") == "master"

    def read(self) -> None:
        try:
            reading = self._reading()
        except redis.RedisError as error:
            reading = Reading(time.monotonic(), problem=str(error))
        self.earlier, self.latest = self.latest, reading

    def rate(self, counter: str) -> float:
        """Its growth a second. A restart or CONFIG RESETSTAT gives 0."""
        before, now = self.earlier.info.get(counter), self.latest.info.get(counter)
        if before is None or now is None:
            return 0
        return float(max(now - before, 0) / (self.latest.taken - self.earlier.taken))

    def replicas(self) -> list[dict[str, Any]]:
        return numbered(self.latest.info, "slave")

    def _reading(self) -> Reading:
        info = self.client.info()
        started = time.monotonic()
        self.client.ping()
        taken = time.monotonic()
        peers = {(replica["ip"], replica["port"]) for replica in numbered(info, "slave")}
        if "master_host" in info:
            peers.add((info["master_host"], info["master_port"]))
        slow_commands = []
        with contextlib.suppress(
            redis.ResponseError
        ):  # This user may be allowed no more than INFO.
            if info.get("cluster_enabled"):
                peers = self._members_of_cluster()
            slow_commands = self.client.slowlog_get(_SLOW_COMMANDS)
        return Reading(taken, info, taken - started, slow_commands, peers)

    def _members_of_cluster(self) -> set[tuple[str, int]]:
        addresses = (each.rpartition(":") for each in self.client.cluster("NODES"))
        return {(host, int(port)) for host, _, port in addresses if host and int(port)}


class Fleet:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._first = Node(target)
        self._others: dict[tuple[str, int], Node] = {}
        self.nodes = [self._first]

    def read(self) -> None:
        with ThreadPoolExecutor(_MOST_AT_ONCE) as threads:
            list(threads.map(Node.read, [self._first, *self._others.values()]))
        named = {peer for n in (self._first, *self._others.values()) for peer in n.latest.peers}
        for host, port in named - self._others.keys():
            place = {"host": host, "port": port, "unix_socket_path": None}
            self._others[host, port] = Node(self._target | place)
        # A server that has gone stays in view, but one that is known by two addresses shows once.
        by_identity: dict[object, Node] = {}
        for node in self._first, *sorted(self._others.values(), key=lambda each: each.address):
            if node.latest.info or node.latest.problem:
                by_identity[node.latest.info.get("run_id", node.name)] = node
        self.nodes = list(by_identity.values())

    def total(self, name: str) -> float:
        return float(sum(node.latest.info.get(name, 0) for node in self.nodes))

    def rate(self, counter: str) -> float:
        return sum(node.rate(counter) for node in self.nodes)

    def lag_of(self, replica: Node) -> int | None:
        """The bytes of its master's stream that it has not acknowledged."""
        for master in self.nodes:
            for each in master.replicas():
                if (each["ip"], each["port"]) == replica.address:
                    return int(max(master.latest.info["master_repl_offset"] - each["offset"], 0))
        return None

    def holders_of_keys(self) -> list[Node]:
        if self._first.latest.info.get("cluster_enabled"):
            return [node for node in self.nodes if node.is_master]
        return [self._first]


def numbered(info: dict[str, Any], stem: str) -> list[dict[str, Any]]:
    """The fields such as `db0`, without those such as `db0_distrib_strings_sizes`."""
    return [each for name, each in info.items() if re.fullmatch(rf"{stem}\d+", name)]
