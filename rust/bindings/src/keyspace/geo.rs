//! The geo methods of a database.
