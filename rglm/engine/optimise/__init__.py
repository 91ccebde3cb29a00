"""Maximising an objective: inside its range, on a boundary or at infinity."""
