"""Readers and writers of samples."""
