"""Two-by-two tables, alone and in strata."""
