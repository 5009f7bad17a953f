"""redis.conf and the command line: reading them, and writing the file back."""
