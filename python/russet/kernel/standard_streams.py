"""Keeping descriptors 0, 1 and 2 out of an engine's hands, in a program that has closed them.

A stray `print` would land in the log or be run as a command, and libuv aborts on closing one.
"""

import os


def occupy_standard_streams() -> None:
    """Put the null device in the place of each that is closed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
