"""Bitmaps, which are strings read as rows of bits."""
