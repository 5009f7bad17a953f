//! The ziplist codec.
