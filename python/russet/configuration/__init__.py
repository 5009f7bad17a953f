"""redis.conf and the command line: reading them, and writing the file back."""

import russet.configuration.rewriting  # noqa: F401  (declares CONFIG REWRITE)
