"""What tests use: `russet.patch`, and the parts of the pytest plugin."""
