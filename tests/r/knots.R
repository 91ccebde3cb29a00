# Reference values for rcs, from rms.
source("tests/r/oracle.R")
suppressMessages(library(rms))
set.seed(4)
columns <- list(
  skewed = rexp(150), few = rnorm(40), years = round(rnorm(200, 50, 4)), zeros = c(rep(0, 80), rexp(120)),
  few_beside_zeros = c(rep(0, 60), rexp(70)), both_ends = pmin(pmax(rnorm(200), -1), 1), grades = rep(1:10, 12)
)
splines <- lapply(columns, function(x) {
  x <- round(x, 3)
  list(x = x, knots = lapply(3:7, function(k) attr(rcs(x, k), "parms")))
})
x <- splines$few$x
record("knots", list(
  splines = splines, basis = unclass(rcs(x, c(-1, 0, 0.5, 1.2)))[, ], names = colnames(model.matrix(~ rcs(x, 4)))
))
