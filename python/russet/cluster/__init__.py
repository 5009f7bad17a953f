"""Redis Cluster.

`protocol` is the state machine, and `member` joins it to an engine. The sockets of the bus are
`russet.server.cluster_bus`.
"""
