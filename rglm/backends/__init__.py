"""Rows that are not in memory."""
