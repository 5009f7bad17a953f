"""Cuckoo filters."""
