"""HyperLogLogs, which are held in strings."""
