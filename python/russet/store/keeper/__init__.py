"""The keeper: a process that holds a shared store's data, and has no other job."""
