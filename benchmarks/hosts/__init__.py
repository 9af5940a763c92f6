"""Checks on a Ray cluster of separate hosts, which are made of Linux namespaces. See `__main__`."""
