"""Estimates, their covariance and its degrees of freedom: model-based, robust, from a survey, or pooled."""
