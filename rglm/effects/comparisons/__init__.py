"""The numbers of a table of estimates."""
