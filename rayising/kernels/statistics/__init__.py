"""Test statistics, from counts."""
