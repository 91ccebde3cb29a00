"""Covariances from the spread of the scores over rows or clusters."""
