"""The covariance of the estimates and its degrees of freedom: robust, from a survey, or pooled."""
