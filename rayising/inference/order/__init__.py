"""The order of the rows: whether it matters, and what a test may then assume."""
