"""How the command-line tools show a count-min sketch, whose items cannot be listed."""

from russet.types.viewers import Viewer, read_figures

VIEWER = Viewer(lambda client, key: read_figures(client, "CMS.INFO", key))
