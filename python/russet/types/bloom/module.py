"""RedisBloom, whose five types are built in."""

from russet.declare.redis_modules import Library, built_in_module
from russet.types.bloom.settings import ERROR_RATE, INITIAL_SIZE
from russet.types.cuckoo.settings import MAX_EXPANSIONS


@built_in_module("bf", 80800)
def _library() -> Library:
    return Library(
        files="redisbloom rebloom",
        groups="bf cf cms topk tdigest",
        arguments={
            "ERROR_RATE": ERROR_RATE,
            "INITIAL_SIZE": INITIAL_SIZE,
            "CF_MAX_EXPANSIONS": MAX_EXPANSIONS,
        },
    )
