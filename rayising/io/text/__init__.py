"""Text files: their bytes, their layout and their cells."""
