"""Count-min sketches."""
