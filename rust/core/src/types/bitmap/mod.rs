//! Bit operations on strings.
