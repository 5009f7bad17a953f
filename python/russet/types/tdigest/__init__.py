"""T-digests."""
