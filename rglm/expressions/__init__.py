"""R's expressions, evaluated on a table."""
