"""Commands to one node."""

import re
import socket
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from russet.cli.cluster.console import ClusterError
from russet.cli.cluster.view import Address, View

Command: TypeAlias = Sequence[bytes | str | int]

_ANSWER_TIME = 15


class NodeError(ClusterError):
    """A node refused a command, or could not be reached."""


class RefusalError(NodeError):
    """A node answered with an error."""


class Network:
    """The nodes that one run of the tool talks to. `options` are redis-py's, for all of them."""

    def __init__(self, options: Mapping[str, Any], patience: float) -> None:
        self.options, self.patience = options, patience
        self._nodes: dict[Address, Node] = {}

    def node(self, address: Address) -> "Node":
        if address not in self._nodes:
            self._nodes[address] = Node(address, self)
        return self._nodes[address]

    def wait_until(self, goal: str, obstacles: Callable[[], Iterable[str]]) -> None:
        deadline = time.monotonic() + self.patience
        while obstacle := next(iter(obstacles()), None):
            if time.monotonic() > deadline:
                raise ClusterError(f"waited {self.patience:g} s for {goal}, but {obstacle}")
            time.sleep(0.1)

    def close(self) -> None:
        for node in self._nodes.values():
            node.close()


class Node:
    def __init__(self, address: Address, network: Network) -> None:
        self.address, self._network = address, network
        self._clients: dict[tuple[int, bool], redis.Redis] = {}

    def __call__(self, *words: bytes | str | int, db: int = 0, is_slow: bool = False) -> Any:
        return self.run_all([words], db=db, is_slow=is_slow)[0]

    def run_all(
        self, commands: Iterable[Command], *, db: int = 0, is_slow: bool = False
    ) -> list[Any]:
        """Send commands together. They are sent again while the node is loading its data."""
        commands, deadline = list(commands), time.monotonic() + self._network.patience
        client = self._client(db, is_slow)
        while True:
            pipeline = client.pipeline(transaction=False)
            for words in commands:
                pipeline.pipeline_execute_command(*words)
            try:
                replies: list[Any] = pipeline.execute(raise_on_error=False)
            except redis.AuthenticationError as error:
                raise NodeError(f"{self.address} needs --user or --password: {error}") from error
            except redis.RedisError as error:
                if not isinstance(error, redis.BusyLoadingError) or time.monotonic() > deadline:
                    raise NodeError(f"{self.address} does not answer: {error}") from error
                time.sleep(0.1)
                continue
            for words, reply in zip(commands, replies, strict=True):
                if isinstance(reply, Exception):  # Later words may hold a password.
                    name = " ".join(map(str, words[:2]))
                    raise RefusalError(f"{self.address} refused {name}: {reply}")
            return replies

    def view(self) -> View:
        return View.parse(self("CLUSTER", "NODES").decode(errors="replace"))

    def key_counts(self) -> dict[int, int]:
        """By database, for those that have any. A Valkey cluster may have several."""
        fields = self("INFO", "keyspace").items()
        return {int(db[2:]): each["keys"] for db, each in fields if re.fullmatch(r"db\d+", db)}

    def is_serving(self) -> bool:
        return b"cluster_state:ok" in self("CLUSTER", "INFO")

    def meet(self, other: "Node") -> None:
        self("CLUSTER", "MEET", other.ip(), other.address.port, other.view().me.bus_port)

    def ip(self) -> str:
        """The first of its host's addresses at which it listens. MEET takes no names."""
        with socket.create_connection(self.address, _ANSWER_TIME) as connection:
            return str(connection.getpeername()[0])

    def credentials(self) -> list[str]:
        """The words with which MIGRATE logs in to this node."""
        user, password = (self._network.options.get(name) for name in ("username", "password"))
        if not password:
            return []
        return ["AUTH2", user, password] if user else ["AUTH", password]

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _client(self, db: int, is_slow: bool) -> redis.Redis:
        if (db, is_slow) not in self._clients:
            self._clients[db, is_slow] = redis.Redis(
                *self.address,
                db=db,
                protocol=2,
                socket_timeout=_ANSWER_TIME + (self._network.patience if is_slow else 0),
                socket_connect_timeout=_ANSWER_TIME,
                retry=Retry(NoBackoff(), 0),
                **self._network.options,
            )
        return self._clients[db, is_slow]
