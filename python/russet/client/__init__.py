"""redis-py clients of an embedded store."""
