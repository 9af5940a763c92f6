"""Sample sizes and bounds."""
