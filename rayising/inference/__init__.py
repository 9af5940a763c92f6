"""The tests, one module each, and their calibration."""
