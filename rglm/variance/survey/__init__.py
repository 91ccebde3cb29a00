"""A survey's design, and the variance under it."""
