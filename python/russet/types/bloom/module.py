"""RedisBloom, whose types are built in."""

from russet.declare.redis_modules import Library, built_in_module


@built_in_module("bf", 80800)
def _library() -> Library:
    return Library(files="redisbloom rebloom", groups="bf")
