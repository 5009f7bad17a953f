//! The hyperloglog methods of a database.
