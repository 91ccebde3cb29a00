"""Blocks of the model matrix, in working coordinates."""
