"""Proportional-odds regression, and Brant's test of it."""
