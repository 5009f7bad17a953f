"""How commands, settings and features are declared. Nothing here knows an engine."""
