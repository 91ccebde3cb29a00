"""Means and risks if everyone had one exposure."""
