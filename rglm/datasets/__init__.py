"""Example data, and files with labels."""
