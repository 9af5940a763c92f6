"""Logistic regressions and exact likelihoods."""
