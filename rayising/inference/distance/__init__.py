"""How far the data are from a model, in symmetric KL divergence, and whether that is close enough."""
