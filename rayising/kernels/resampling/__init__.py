"""Resamples of packed data."""
