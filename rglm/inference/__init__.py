"""Intervals and tests, written once against the protocols."""
