"""Watching batch after batch for a lasting departure from a model."""
