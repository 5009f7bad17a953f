"""Sentinel.

`machine.Sentinel` is the logic, with no I/O. `shell`, `sockets` and `scripts` give it a clock, a
file, connections and processes.
"""
