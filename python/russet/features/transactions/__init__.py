"""WATCH, and the commands of a transaction."""
