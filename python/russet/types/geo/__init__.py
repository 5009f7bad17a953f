"""Geospatial indexes, which are sorted sets of geohashes."""
