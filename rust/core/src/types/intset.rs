//! Sorted arrays of integers.
