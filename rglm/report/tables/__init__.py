"""Journal tables: their builders, the one model that they share, its styles and its writers."""
