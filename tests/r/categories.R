# Reference values for polr and multinom, on the simulated table of designs.R.
source("tests/r/oracle.R")
suppressMessages({ library(ordinal); library(nnet); library(survey) })
d <- as.data.frame(jsonlite::fromJSON(gsub("NaN|-?Infinity", "null", readLines("tests/r/recorded/designs.json")))$data)
d$grade <- factor(pmin(d$count, 3))
exact <- clm.control(gradTol = 1e-11, relTol = 1e-11)

m <- clm(grade ~ x + smoke + g + offset(age / 100), data = d, control = exact)
slopes_first <- c(names(m$beta), names(m$alpha))
held <- function(value) clm(grade ~ x + g + offset(age / 100 + value * smoke), data = cbind(d, value), control = exact)$logLik
limit <- function(side) uniroot(function(v) 2 * (m$logLik - held(v)) - qchisq(0.95, 1), m$beta[["smoke"]] + c(0, side), tol = 1e-11)$root

u <- multinom(grade ~ x + smoke + g, d, trace = FALSE, reltol = 1e-16, maxit = 1e4, Hess = TRUE)
s <- svyolr(grade ~ x + smoke, svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d), control = list(reltol = 1e-15))

record("categories", list(
  polr = list(
    estimates = unname(coef(m)[slopes_first]), vcov = unname(vcov(m)[slopes_first, slopes_first]), logLik = m$logLik,
    smoke = c(limit(-1), limit(1)), drop1 = drop1(m, test = "Chisq")$LRT[-1],
    clustered = unname(sandwich::vcovCL(MASS::polr(grade ~ x + smoke, d, Hess = TRUE, control = list(reltol = 1e-15)), d$ward, type = "HC0"))
  ),
  multinom = list(estimates = c(t(coef(u))), vcov = unname(vcov(u)), logLik = c(logLik(u)), probs = unname(fitted(u)[1:5, ])),
  survey = list(estimates = unname(c(s$coefficients, s$zeta)), errors = unname(SE(s)))
))
