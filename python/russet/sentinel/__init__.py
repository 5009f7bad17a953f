"""Sentinel. Importing this declares its commands and its lines of sentinel.conf.

`machine.Sentinel` is the logic, with no I/O. `shell`, `sockets` and `scripts` give it a clock, a
file, connections and processes.
"""

from russet.sentinel import reconfiguration, startup

__all__ = ["reconfiguration", "startup"]
