"""Client-side caching."""
