"""Generalised linear models with normal random effects."""
