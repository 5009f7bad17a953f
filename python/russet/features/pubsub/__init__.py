"""Channels, and keyspace notifications."""
