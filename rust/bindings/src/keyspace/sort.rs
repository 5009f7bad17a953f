//! The sort methods of a database.
