"""Choosing a fit's rows and keeping its variables."""
