//! The hash methods of a database.
