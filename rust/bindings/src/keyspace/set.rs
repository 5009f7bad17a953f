//! The set methods of a database.
