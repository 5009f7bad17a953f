"""The stream commands."""

from russet.commands.streams import claims, entries, groups, info, reading

__all__ = ["claims", "entries", "groups", "info", "reading"]
