"""Which pairs are dependent, without regard to the other spins."""
