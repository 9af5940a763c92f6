"""The order of the rows, and whether it matters."""
