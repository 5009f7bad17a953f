"""The commands of the value types."""
