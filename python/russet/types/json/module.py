"""RedisJSON, whose work this feature does. It has no settings."""

from russet.declare.redis_modules import Library, built_in_module


@built_in_module("ReJSON", 80800)
def _library() -> Library:
    return Library(files="rejson redisjson json", groups="json")
