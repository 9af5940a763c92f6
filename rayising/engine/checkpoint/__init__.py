"""Finished work, kept so that a run can be resumed."""
