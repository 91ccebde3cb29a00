"""What an exposure does: the statistics behind tables and curves."""
