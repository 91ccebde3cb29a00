"""Journal tables: their layouts, the one grid that they share, and its writers."""
