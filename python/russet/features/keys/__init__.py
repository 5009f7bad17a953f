"""The commands for keys of any type, and for databases."""
