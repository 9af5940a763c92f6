"""Tests of a model's graph. The null is always that the graph lacks the property."""
