//! Geohashes.
