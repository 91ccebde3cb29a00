"""Numbers, names and tables as people read them. Nothing here knows of models."""
