"""Lua scripts and functions: where they are kept, and what they may do as they run."""
