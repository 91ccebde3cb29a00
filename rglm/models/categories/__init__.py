"""What the models of an outcome with several categories share."""
