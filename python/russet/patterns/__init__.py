"""Locks, rate limits, caching and queues on any redis-py client.

The names here are public, as are those of `russet.patterns.asyncio` and `russet.patterns.mysql`.
"""

from russet.patterns._cache import Cache
from russet.patterns._delay_queue import DelayQueue, Job
from russet.patterns._invalidator import Invalidator
from russet.patterns._limiters import Decision, FixedWindow, SlidingWindow, TokenBucket
from russet.patterns._lock import Lock, LockLostError
from russet.patterns._majority import MajorityLock

__all__ = [
    "Cache",
    "Decision",
    "DelayQueue",
    "FixedWindow",
    "Invalidator",
    "Job",
    "Lock",
    "LockLostError",
    "MajorityLock",
    "SlidingWindow",
    "TokenBucket",
]
