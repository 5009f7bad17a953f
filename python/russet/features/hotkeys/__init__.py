"""HOTKEYS: which keys take the most time, and which move the most bytes."""
