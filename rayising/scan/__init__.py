"""The pass over all pairs, and its reducers. It decides nothing."""
