source("tests/r/oracle.R")

# The sum of position times value changes if a value, a code or the order of the rows does.
describe <- function(table) list(
  rows = nrow(table),
  checksums = lapply(table, function(column) sum(seq_along(column) * as.numeric(column))),
  levels = lapply(table, levels),
  ordered = lapply(table, is.ordered)
)
record("datasets", lapply(list(birthwt = MASS::birthwt, esoph = esoph, infert = infert), describe))
