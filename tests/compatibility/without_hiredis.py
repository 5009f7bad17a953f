"""A pytest plugin that hides hiredis from this process, so that redis-py parses in Python."""

import sys

assert "redis" not in sys.modules, "redis-py has chosen its parser already"
sys.modules["hiredis"] = None
