"""Clients that wait: for keys, or for a pause to end."""
