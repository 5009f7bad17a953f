"""`russet top`."""
