"""Intervals and tests, for any fit."""
