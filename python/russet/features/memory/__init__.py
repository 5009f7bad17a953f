"""The memory limit, and what the data takes."""
