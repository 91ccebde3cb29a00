# Reference values for glmer: lme4 for quadrature, and glmmTMB for Laplace's approximation.
source("tests/r/oracle.R")
set.seed(18)
n <- 900
d <- data.frame(village = sample(60, n, TRUE), nurse = sample(14, n, TRUE), x = round(rnorm(n), 2), t = round(runif(n, 0, 4), 1),
                f = sample(c("a", "b", "c"), n, TRUE), years = round(runif(n, 0.5, 3), 1), trials = sample(8, n, TRUE))
d$district <- (d$village - 1) %/% 5 + 1
d$urban <- d$village %% 2
eta <- with(d, -0.6 + 0.5 * x + 0.4 * urban + 0.3 * (f == "b") + rnorm(60, 0, 0.7)[village] + rnorm(12, 0, 0.6)[district] +
              rnorm(14, 0, 0.5)[nurse] + rnorm(60, 0.1, 0.3)[village] * (t - 2))
d$y <- rbinom(n, 1, plogis(eta)); d$events <- rbinom(n, d$trials, plogis(eta)); d$count <- rpois(n, d$years * exp(eta))
toenail <- read.csv("rglm/data/examples/toenail.csv")

by_laplace <- function(formula, family = "binomial", link = "logit") {
  m <- glmmTMB::glmmTMB(as.formula(formula), d, get(family)(link),
                        control = glmmTMB::glmmTMBControl(optCtrl = list(rel.tol = 1e-13, iter.max = 1e3, eval.max = 1e3)))
  first <- as.data.frame(glmmTMB::ranef(m))
  first <- first[first$grpvar == "village" & first$term == "(Intercept)", ]
  rows <- predict(m, d[1:5, ], se.fit = TRUE)
  list(formula = formula, family = family, link = link, estimates = unname(glmmTMB::fixef(m)$cond),
       errors = unname(sqrt(diag(vcov(m)$cond))), logLik = -m$fit$objective,
       sds = I(sort(unname(unlist(lapply(glmmTMB::VarCorr(m)$cond, attr, "stddev"))))),
       effects = first$condval, effect_errors = first$condsd, rows = unname(rows$fit), row_errors = unname(rows$se.fit))
}
by_quadrature <- function(formula, data, points, link = "logit") {
  m <- lme4::glmer(formula, data, binomial(link), nAGQ = points,
                   control = lme4::glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-9, maxfun = 1e5)))
  list(estimates = unname(lme4::fixef(m)), errors = unname(sqrt(diag(as.matrix(vcov(m))))), sd = m@theta, logLik = c(logLik(m)))
}
profiled <- glmmTMB::glmmTMB(events / trials ~ x + (1 | village) + (1 | nurse), d, binomial, weights = trials)
limits <- sapply(3:4, function(k) exp(TMB::tmbroot(profiled$obj, k, target = qchisq(0.95, 1) / 2, sd.range = 4)))

record("multilevel", list(
  data = as.list(d),
  laplace = list(
    by_laplace("y ~ x + urban + f + (1 | village)"),
    by_laplace("y ~ x + urban + (1 | village) + (1 | district)"),
    by_laplace("y ~ x + (1 | village) + (1 | nurse)", link = "probit"),
    by_laplace("cbind(events, trials - events) ~ x + (1 | village) + (1 | nurse) + (1 | district)", link = "cloglog"),
    by_laplace("cbind(events, trials - events) ~ x + t + (t | village) + (1 | nurse)"),
    by_laplace("count ~ x + t + offset(log(years)) + (t || village) + (1 | district)", "poisson", "log")
  ),
  toenail = by_quadrature(severe ~ treatment * time + (1 | patient), toenail, 100),
  three_points = by_quadrature(y ~ x + urban + (1 | village), d, 3),
  sd_limits = unname(t(limits))
))
