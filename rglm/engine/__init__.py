"""Sums over blocks of rows, and the search for a maximum. It knows no kind of model."""
