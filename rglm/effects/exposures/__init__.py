"""Which comparisons a table is asked for."""
