"""Listeners and the event loop around an engine."""
