//! The string methods of a database.
