"""The embedded client for asyncio."""

from russet.client.asynchronous import Redis
from russet.client.targets import connect_async as connect

__all__ = ["Redis", "connect"]
