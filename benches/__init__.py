"""Benchmarks of russet beside its peers. `make bench` runs them; docs/performance.md has more."""
