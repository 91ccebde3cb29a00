"""The `Fit` class, what a kind of model supplies to it, and the path from arguments to a fit."""
