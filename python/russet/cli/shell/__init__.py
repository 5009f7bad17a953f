"""`russet cli`."""
