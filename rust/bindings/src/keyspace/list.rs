//! The list methods of a database.
