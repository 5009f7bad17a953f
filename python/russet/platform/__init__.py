"""All that is particular to an operating system.

These modules load at every start, so they import little, and nothing of russet but `_core`.
"""
