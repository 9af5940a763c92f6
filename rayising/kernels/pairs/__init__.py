"""Counting and ranking pairs of spins."""
