"""Exact tail probabilities."""
