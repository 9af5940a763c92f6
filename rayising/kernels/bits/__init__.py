"""Packing, reordering and reading bits."""
