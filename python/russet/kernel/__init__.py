"""Connection state, policy and settings: all that a command needs, with no sockets or files."""
