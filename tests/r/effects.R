# Robust errors, standardised means, trends, curves and additive interaction, on many kinds of model.
source("tests/r/oracle.R")
library(sandwich)
library(splines)

birthwt <- MASS::birthwt
rownames(birthwt) <- NULL
tables <- list(birthwt = birthwt, esoph = esoph, infert = infert)
short <- function(values) signif(unname(values), 11)
errors <- function(V) short(sqrt(diag(V)))

# Bell and McCaffrey's sandwich: each cluster's Pearson residuals times (I - H)^(-1/2).
bias_reduced <- function(fit, cluster) {
  root <- sqrt(weights(fit, "working"))
  x <- model.matrix(fit)[, !is.na(coef(fit))] * root
  bread <- chol2inv(qr.R(qr(x)))
  shift <- function(id) {
    own <- x[cluster == id, , drop = FALSE]
    rest <- eigen(diag(nrow(own)) - own %*% bread %*% t(own), symmetric = TRUE)
    pearson <- (residuals(fit, "working") * root)[cluster == id]
    bread %*% t(own) %*% rest$vectors %*% (crossprod(rest$vectors, pearson) / sqrt(rest$values))
  }
  tcrossprod(sapply(unique(cluster), shift))
}

fit_case <- function(case, formula = as.formula(case$formula)) {
  data <- tables[[case$data]]
  data$w <- if (is.null(case$weights)) 1 else eval(str2lang(case$weights), data)
  fit <- suppressWarnings(glm(formula, get(case$family)(case$link), data, weights = w, start = case$start))
  fit$call$formula <- formula
  fit
}

model <- function(formula, family, link, data = "birthwt", weights = NULL, start = NULL, ...)
  list(formula = formula, family = family, link = link, data = data, weights = weights, start = start, ...)

models <- list(
  logistic = model("low ~ smoke + age + lwt + factor(race) + ht", "binomial", "logit", exposure = "race"),
  interaction = model("low ~ smoke * (age + factor(race)) + ns(lwt, 3)", "binomial", "logit", exposure = "smoke"),
  curve = model("low ~ smoke * poly(lwt, 2) + log(age)", "binomial", "logit", exposure = "lwt", at = c(100, 150)),
  probit = model("low ~ smoke + scale(lwt) + ui", "binomial", "probit", exposure = "smoke"),
  cloglog = model("low ~ smoke + age + offset(log(lwt / 100))", "binomial", "cloglog", exposure = "smoke"),
  log_binomial = model("low ~ smoke + ui", "binomial", "log", exposure = "ui"),
  linear_risk = model("low ~ smoke + ui + ht", "binomial", "identity", exposure = "ht"),
  weighted = model("low ~ smoke + lwt", "binomial", "logit", weights = "age / 17", exposure = "smoke"),
  modified_poisson = model("low ~ smoke + lwt + factor(race)", "poisson", "log", exposure = "smoke"),
  rates = model("ftv ~ smoke * ht + offset(log(age))", "quasipoisson", "log", exposure = "smoke"),
  linear = model("bwt ~ 0 + factor(race) + smoke + lwt", "gaussian", "identity", weights = "age", exposure = "race"),
  gamma = model("I(bwt / 1000) ~ smoke + I((lwt / 100)^2) + I(lwt / 100)", "Gamma", "inverse",
                exposure = "lwt", at = c(100, 200)),
  aliased = model("low ~ smoke + lwt + I(2 * lwt) + ui", "binomial", "logit", exposure = "smoke"),
  grouped = model("cbind(ncases, ncontrols) ~ agegp + alcgp + tobgp", "binomial", "logit", "esoph", exposure = "alcgp")
)

record("sandwich", lapply(models, function(case) {
  fit <- fit_case(case)
  place <- seq_len(nobs(fit)) - 1
  c(case[c("formula", "family", "link", "data", "weights")], list(
    HC = sapply(c("HC0", "HC1", "HC2", "HC3"), function(type) errors(vcovHC(fit, type)), simplify = FALSE),
    CL = sapply(c("HC0", "HC1", "HC2", "HC3"), function(type) errors(vcovCL(fit, place %% 43, type)), simplify = FALSE),
    robust = errors(bias_reduced(fit, place %% 7))
  ))
}))

record("standardise", lapply(models, function(case) {
  fit <- fit_case(case)
  data <- fit$data
  data$people <- weights(fit, "prior")
  values <- if (is.null(case$at)) sort(unique(data[[case$exposure]])) else case$at
  means <- function(V) suppressWarnings(marginaleffects::avg_predictions(
    fit, variables = setNames(list(values), case$exposure), newdata = data, wts = "people", type = "response",
    vcov = V, numderiv = "richardson"
  ))
  plain <- means(vcov(fit, complete = FALSE))
  # marginaleffects holds the covariates fixed, so their own sampling variance is added to its errors.
  of_covariates <- function(squared_weights) sapply(values, function(value) {
    data[[case$exposure]][] <- value
    predicted <- suppressWarnings(predict(fit, data, type = "response"))
    sum(squared_weights * (predicted - weighted.mean(predicted, data$people))^2) / sum(data$people)^2
  })
  are_people <- case$family != "gaussian" && all(data$people == round(data$people))
  c(case[c("formula", "family", "link", "data", "weights", "exposure")], list(
    at = case$at, estimate = short(plain$estimate),
    std_error = short(sqrt(plain$std.error^2 + of_covariates(if (are_people) data$people else data$people^2))),
    robust = short(sqrt(means(vcovHC(fit, "HC0"))$std.error^2 + of_covariates(data$people^2)))
  ))
}))

# `without` lacks the exposure, and `line` has it as one column.
nested <- function(formula, without, line, family = "binomial", link = "logit", data = "birthwt", ...) {
  case <- model(formula, family, link, data, ...)
  fits <- lapply(c(without, line, formula), function(text) fit_case(case, as.formula(text)))
  p <- function(a, b) short(tail(unlist(anova(fits[[a]], fits[[b]])[2, ]), 1))
  slope <- tail(coef(fits[[2]]), 1) / tail(errors(vcovHC(fits[[2]], "HC0")), 1)
  c(case[names(case) != "start"], list(trend = p(1, 2), robust_trend = short(2 * pnorm(-abs(slope))),
                                       overall = p(1, 3), nonlinear = p(2, 3)))
}

record("trend", list(
  values = nested("ui ~ lwt + factor(pmin(ftv, 3)^2)", "ui ~ lwt", "ui ~ lwt + I(pmin(ftv, 3)^2)", exposure = "ftv"),
  cut = nested("low ~ cut(lwt, c(0, 110, 125, 150, Inf)) + smoke", "low ~ smoke",
               "low ~ smoke + as.numeric(cut(lwt, c(0, 110, 125, 150, Inf)))", exposure = "lwt"),
  relevelled = nested("case ~ spontaneous + relevel(education, '12+ yrs')", "case ~ spontaneous",
                      "case ~ spontaneous + as.numeric(education)", data = "infert", exposure = "education"),
  scored = nested("low ~ factor(race) + smoke", "low ~ smoke", "low ~ smoke + I(c(0, 5, -1)[race])",
                  exposure = "race", scores = list(`1` = 0, `2` = 5, `3` = -1)),
  logical = nested("low ~ I(ptl > 0) + lwt", "low ~ lwt", "low ~ lwt + I(ptl > 0)", exposure = "ptl"),
  no_intercept = nested("bwt ~ 0 + factor(race) + lwt", "bwt ~ lwt", "bwt ~ lwt + race", "gaussian", "identity",
                        exposure = "race"),
  offset = nested("ftv ~ factor(race) + offset(log(age))", "ftv ~ offset(log(age))",
                  "ftv ~ race + offset(log(age))", "poisson", "log", exposure = "race")
))

curve <- function(term, outcome = "low", ...) {
  base <- paste(outcome, "~ smoke")
  case <- nested(paste(base, "+", term), base, paste(base, "+ lwt"), ...)
  fit <- fit_case(case)
  x <- model.matrix(delete.response(terms(fit)), data.frame(smoke = 0, lwt = c(120, 95, 180)))
  change <- sweep(x[-1, ], 2, x[1, ])
  c(case, list(change = short(drop(change %*% coef(fit))), std_error = errors(change %*% vcov(fit) %*% t(change))))
}

record("dose_response", list(
  natural = curve("ns(lwt, 4)"),
  b_spline = curve("bs(lwt, knots = 130, Boundary.knots = c(80, 250))", "ftv", family = "poisson", link = "log"),
  polynomial = curve("poly(lwt, 3)", "bwt", family = "gaussian", link = "identity"),
  powers = curve("lwt + I(lwt^2) + log(lwt)", weights = "ftv + 1"),
  broken_line = curve("I(lwt / 10) + pmax(lwt - 130, 0)")
))
