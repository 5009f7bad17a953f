//! The stream methods of a database.
