"""Predictions, residuals, influence and classification."""
