"""Rows in the partitions of a Dask table. Nothing here is imported until such a table arrives."""
