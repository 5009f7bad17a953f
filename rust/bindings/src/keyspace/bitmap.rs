//! The bitmap methods of a database.
