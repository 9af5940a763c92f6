"""Runs numbered units of work on threads or Ray actors. It knows no spins."""
