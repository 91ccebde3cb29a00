"""Sums over blocks of rows, and the search for the maximum."""
