"""The commands about connections, and the limits on their buffers."""
