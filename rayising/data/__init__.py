"""Samples, wherever they are kept, and lazy views of them. Only this package may load a source whole."""
