"""Are the spins independent?"""
