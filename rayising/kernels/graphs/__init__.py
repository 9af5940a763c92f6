"""Graph algorithms that run inside a scan."""
