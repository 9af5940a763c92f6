"""Which pairs are coupled given all other spins, and which couplings differ from a model or between groups."""
