"""Choosing and driving a sampler; exact moments."""
