"""Residuals, influence, collinearity and classification."""
