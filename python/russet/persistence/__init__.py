"""Snapshots, the append-only log and the data directory. Importing this declares their commands."""

import russet.persistence.settings  # noqa: F401
