"""The embedded store: its lifetime, its background work, and sharing it between processes."""
