"""The latency monitor."""
