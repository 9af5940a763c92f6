"""Is a pairwise model enough?"""
