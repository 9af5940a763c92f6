"""Models, samples and results."""
