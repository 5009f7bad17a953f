"""The features that a russet engine has."""
