"""Redis inside Python."""

from russet._core import BloomFilter, CountingBloomFilter, __version__, key_slot

__all__ = ["BloomFilter", "CountingBloomFilter", "__version__", "key_slot"]
