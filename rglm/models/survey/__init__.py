"""The functions for complex samples."""
