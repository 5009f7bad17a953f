"""`russet check`: verifying data files, describing their keys, and repairing a log."""
