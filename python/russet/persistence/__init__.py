"""Snapshots, the append-only log and the data directory. Importing this declares their commands."""

from russet.persistence import commands, dumps, info, migration, waitaof

__all__ = ["commands", "dumps", "info", "migration", "waitaof"]
