# Reference values for attributable_fraction and for standardize's contrasts.
source("tests/r/oracle.R")
suppressMessages({library(survival); library(marginaleffects)})
d <- MASS::birthwt
m <- glm(low ~ smoke + lwt + factor(race), binomial, d)
x <- model.matrix(m)
without <- model.matrix(formula(m), transform(d, smoke = 0))
slope <- function(f, at) sapply(seq_along(at), function(j) (f(at + 1e-6 * (seq_along(at) == j)) - f(at - 1e-6 * (seq_along(at) == j))) / 2e-6)

# Each is the log of the share of events that is left, and its standard error.
p <- fitted(m)
q <- plogis(drop(without %*% coef(m)))
g <- slope(function(b) log(sum(plogis(without %*% b)) / sum(plogis(x %*% b))), coef(m))
cohort <- c(log(sum(q) / sum(p)), sqrt(drop(g %*% vcov(m) %*% g) + sum((q / sum(q) - p / sum(p))^2)))

# `spread` is the covariance of the score with the cases' total of its argument.
bruzzi <- function(fit, change, y, spread) {
  left <- function(b) log(mean(exp(change %*% b)[y == 1]))
  g <- slope(left, coef(fit))
  e <- (drop(exp(change %*% coef(fit))) / exp(left(coef(fit))) - 1) / sum(y)
  c(left(coef(fit)), sqrt(drop(g %*% vcov(fit) %*% (g + 2 * spread(e))) + sum(y * e^2)))
}
unmatched <- bruzzi(m, without - x, d$low, function(e) crossprod(x, p * (1 - p) * e))

fit <- clogit(case ~ spontaneous + induced + strata(stratum), infert, eps = 1e-11)
z <- cbind(infert$spontaneous, infert$induced)
chance <- ave(exp(drop(z %*% coef(fit))), infert$stratum, FUN = function(odds) odds / sum(odds))
centred <- z - apply(z * chance, 2, function(column) ave(column, infert$stratum, FUN = sum))
matched <- bruzzi(fit, cbind(-infert$spontaneous, 0), infert$case, function(e) crossprod(centred, chance * e))

standard <- data.frame(age = c(18, 25, 35), size = c(2, 5, 3), smoke = 0)
compared <- function(fit, comparison) {
  found <- avg_comparisons(fit, variables = "smoke", newdata = standard, wts = "size", comparison = comparison, numderiv = "fdcenter")
  c(found$estimate, found$std.error)
}
record("fractions", list(
  cohort = cohort, unmatched = unmatched, matched = matched,
  difference = compared(glm(bwt ~ smoke * age, gaussian, d), "difference"),
  log_ratio = compared(glm(ftv ~ smoke * age, poisson, d), "lnratioavg")
))
