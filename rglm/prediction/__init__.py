"""Predictions, for the rows of a fit or for new ones."""
