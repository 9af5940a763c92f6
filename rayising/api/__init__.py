"""The public functions: accept what users have, check it once, pick the method."""
