"""What an engine is given beside the value types, a package for each feature."""
