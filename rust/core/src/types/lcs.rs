//! Longest common subsequences.
