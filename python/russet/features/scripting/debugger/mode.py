"""Which connections have asked for the debugger."""

from russet.kernel.engine import Slot

DEBUG_MODE = Slot[str]()
"""`yes` or `sync`, from SCRIPT DEBUG on."""
