"""Do the samples follow this model?"""
