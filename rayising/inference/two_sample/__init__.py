"""Do two groups differ?"""
