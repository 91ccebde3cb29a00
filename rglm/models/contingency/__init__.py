"""The function for two-by-two tables, which reads its data as a binomial model does."""
