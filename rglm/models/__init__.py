"""The kinds of model. Each is assembled from the layers before it."""
