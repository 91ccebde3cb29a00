"""How terms become columns."""
