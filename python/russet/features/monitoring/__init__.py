"""MONITOR and the slow log."""
