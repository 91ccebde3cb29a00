"""From a formula and a table to the rows of a fit, and the rule that codes them as columns."""
