"""The user's tables and files, and their columns as numbers or factors."""
