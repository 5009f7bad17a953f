"""`russet.connect`, and its counterpart for asyncio."""

import asyncio
import os
from typing import Any

import redis
import redis.asyncio

from russet.client.asynchronous import Redis as AsyncRedis
from russet.client.originals import AsyncClient, SyncClient
from russet.client.sync import Redis
from russet.store.targets import is_url

_NOT_ANSWERED = (redis.ConnectionError, redis.TimeoutError, redis.ResponseError)
"""As with `from_url`, it is the first command that finds a server missing."""


def connect(target: str | os.PathLike[str], **options: Any) -> SyncClient | redis.RedisCluster:
    """Give a client for `":memory:"`, a directory, or the URL of a server or of a cluster's node.

    So one setting of a program chooses between an embedded store and a server.
    """
    if not is_url(target):
        return Redis(target, **options)
    url = str(target).strip()
    client = SyncClient.from_url(url, **options)
    if url.startswith("unix:") or not _is_cluster_node(client):
        return client
    client.close()
    return redis.RedisCluster.from_url(url, **options)


async def connect_async(
    target: str | os.PathLike[str], **options: Any
) -> AsyncClient | redis.asyncio.RedisCluster:
    """As `russet.connect`, for asyncio. A directory's data is loaded on another thread."""
    if not is_url(target):
        return await asyncio.to_thread(AsyncRedis, target, **options)
    url = str(target).strip()
    client = AsyncClient.from_url(url, **options)
    if url.startswith("unix:") or not await _is_cluster_node_async(client):
        return client
    await client.aclose()
    return redis.asyncio.RedisCluster.from_url(url, **options)


async def _is_cluster_node_async(client: AsyncClient) -> bool:
    try:
        try:
            return _is_cluster_greeting(await client.execute_command("HELLO"))  # type: ignore[no-untyped-call]
        except redis.ResponseError:
            return bool((await client.info("cluster")).get("cluster_enabled"))
    except _NOT_ANSWERED:
        return False


def _is_cluster_node(client: redis.Redis) -> bool:
    try:
        try:
            return _is_cluster_greeting(client.execute_command("HELLO"))  # type: ignore[no-untyped-call]
        except redis.ResponseError:  # Before Redis 6.2, or behind a proxy.
            return bool(client.info("cluster").get("cluster_enabled"))
    except _NOT_ANSWERED:
        return False


def _is_cluster_greeting(reply: list[Any] | dict[Any, Any]) -> bool:
    """From HELLO, which no ACL rule can forbid. The reply is in either protocol, decoded or not."""
    fields = reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))
    return fields.get(b"mode", fields.get("mode")) in (b"cluster", "cluster")
