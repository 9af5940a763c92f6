"""Variable elimination, and exact draws and moments from it."""
