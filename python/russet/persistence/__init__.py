"""Snapshots, the append-only log and the data directory."""
