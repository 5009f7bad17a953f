"""The embedded client for asyncio."""

from russet.client.asynchronous import Redis

__all__ = ["Redis"]
