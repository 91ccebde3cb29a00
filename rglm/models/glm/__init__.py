"""Generalised linear models, with or without Firth's penalty."""
