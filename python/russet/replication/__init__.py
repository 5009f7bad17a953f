"""Redis's replication protocol, from both ends.

A master's side is `feed.Feed`, and a replica's is `link.MasterLink`. `role.Replication` moves an
engine between the two, and is all that other packages need.
"""
