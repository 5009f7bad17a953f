"""CONFIG, COMMAND, DEBUG and the other commands about the server itself."""
