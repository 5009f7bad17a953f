"""Where a pattern's data lives, in a form that can be sent to another process."""

from dataclasses import dataclass

import redis
import redis.asyncio

import russet
import russet.asyncio


@dataclass(frozen=True)
class Target:
    kind: str
    place: int | str

    def connect(self, **options):
        if self.kind == "embedded":
            return russet.Redis(self.place, **options)
        client = redis.RedisCluster if self.kind == "cluster" else redis.Redis
        return client(host="127.0.0.1", port=self.place, **options)

    def connect_async(self, **options):
        if self.kind == "embedded":
            return russet.asyncio.Redis(self.place, **options)
        client = redis.asyncio.RedisCluster if self.kind == "cluster" else redis.asyncio.Redis
        return client(host="127.0.0.1", port=self.place, **options)


def impatient(port):
    """A client that reports a dead server at once."""
    return redis.Redis("127.0.0.1", port, retry=redis.retry.Retry(redis.backoff.NoBackoff(), 0))


def count_commands(client):
    """A list that gains the name of each command which `client` sends from now on."""
    names, send = [], client.execute_command

    def record(*words, **options):
        names.append(words[0])
        return send(*words, **options)

    client.execute_command = record
    return names
