//! The zset methods of a database.
