"""Redis Cluster. Importing this declares its commands and settings.

`protocol` is the state machine, and `member` joins it to an engine. The sockets of the bus are
`russet.server.cluster_bus`.
"""

from russet.cluster import node_commands, slot_commands, views

__all__ = ["node_commands", "slot_commands", "views"]
