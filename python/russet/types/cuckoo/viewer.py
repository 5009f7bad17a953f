"""How the command-line tools show a cuckoo filter, whose items cannot be listed."""

from russet.types.viewers import Viewer, read_figures

VIEWER = Viewer(lambda client, key: read_figures(client, "CF.INFO", key))
