"""The entry point of the standalone binary."""

import os

from russet.cli.server import main

# PyInstaller points this at its own libraries, which are not for the scripts that Sentinel runs.
os.environ.pop("LD_LIBRARY_PATH", None)
if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
    os.environ["LD_LIBRARY_PATH"] = original

main()
