"""The value types. A type's folder holds its commands, its stub and its viewer."""
