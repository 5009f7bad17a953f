"""Redis's replication protocol, from both ends. Importing this declares its commands.

A master's side is `feed.Feed`, and a replica's is `link.MasterLink`. `role.Replication` moves an
engine between the two, and is all that other packages need.
"""

from russet.replication import commands, failover, info, replica_commands, waits

__all__ = ["commands", "failover", "info", "replica_commands", "waits"]
