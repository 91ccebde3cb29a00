# Predictions, residuals, influence and classification, for every family and link.
# `Rscript tests/r/diagnostics.R` records a few values of each result for the tests.
# `Rscript tests/r/diagnostics.R 500 FOLDER` records more models in full, for
# `DIAGNOSTICS_RECORD=FOLDER/diagnostics.json pytest tests/diagnostics/test_against_r.py`.
source("tests/r/oracle.R")
arguments <- commandArgs(TRUE)
in_full <- length(arguments) > 0
set.seed(11)

n <- 80
d <- data.frame(x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2), g = sample(c("a", "b", "c"), n, TRUE),
                k = sample(1:2, n, TRUE), w = sample(1:3, n, TRUE), o = round(runif(n, 0, 0.02), 3))
d$event <- rbinom(n, 1, 0.25 + 0.04 * d$x)
d$hits <- rbinom(n, 12, 0.25 + 0.02 * d$x)
d$count <- rnbinom(n, mu = 5 + 0.4 * d$x, size = 8)
d$size <- round(rgamma(n, 25, 25 / (2 + 0.1 * d$x)), 2)
d$z[c(4, 31)] <- NA
new <- data.frame(x = c(2.5, 7, 4), z = c(0.3, -1, NA), g = c("c", "a", "c"), k = c(2, 1, 1), o = c(0.01, 0, 0.02))

families <- rbind(
  expand.grid(y = "event", family = "binomial", link = c("logit", "probit", "cloglog", "cauchit")),
  expand.grid(y = "cbind(hits, 12 - hits)", family = c("binomial", "quasibinomial"), link = c("logit", "log")),
  expand.grid(y = "count", family = c("poisson", "quasipoisson"), link = c("log", "sqrt", "identity")),
  expand.grid(y = "size", family = c("gaussian", "Gamma"), link = c("identity", "log", "inverse")),
  expand.grid(y = "size", family = "inverse.gaussian", link = "1/mu^2")
)
sides <- c("x + z + g", "x * g + z", "poly(x, 2) + factor(k) + z", "splines::ns(x, 3) + g", "log(x) + z + offset(o)",
           "g + x - 1", "g * factor(k) + x", "cut(x, c(0, 4, 10)) + z + x:z")

few <- function(values) {
  values <- as.vector(as.matrix(values))
  I(signif(if (in_full) values else values[round(seq(1, length(values), length.out = 3))], 10))
}
with_limits <- function(m, type) {
  link <- predict(m, new, se.fit = TRUE)
  shown <- predict(m, new, type = type, se.fit = TRUE)
  reach <- link$se.fit * if (is.na(m$family$dispersion)) qt(0.95, m$df.residual) else qnorm(0.95)
  ends <- lapply(list(link$fit - reach, link$fit + reach), if (type == "link") identity else m$family$linkinv)
  cbind(shown$fit, shown$se.fit, do.call(pmin, ends), do.call(pmax, ends))
}

one <- function(i) {
  case <- lapply(families[(i - 1) %% nrow(families) + 1, ], as.character)
  formula <- paste(case$y, "~", sample(sides, 1))
  weighted <- runif(1) < 0.4
  family <- do.call(case$family, list(link = case$link))
  typical <- rep(switch(case$y, count = 7, size = 2.5, 0.4), n)
  m <- eval(bquote(glm(.(as.formula(formula)), family, d, weights = .(if (weighted) quote(w)), mustart = typical)))
  # New rows with a missing value are checked apart: R fills in the terms that do not need it.
  terms <- predict(m, new[1:2, ], type = "terms", se.fit = TRUE)
  results <- list(
    link = with_limits(m, "link"), response = with_limits(m, "response"), fitted = fitted(m),
    terms = terms$fit, terms_se = terms$se.fit, constant = attr(terms$fit, "constant"),
    hatvalues = hatvalues(m), rstandard = rstandard(m), rstandard_pearson = rstandard(m, type = "pearson"),
    rstudent = rstudent(m), cooks_distance = cooks.distance(m), dfbeta = dfbeta(m), dfbetas = dfbetas(m),
    sigma = influence(m)$sigma, vif = suppressWarnings(suppressMessages(car::vif(m)))
  )
  for (type in c("deviance", "pearson", "working", "partial")) results[[type]] <- residuals(m, type)
  results$raw <- residuals(m, "response")
  if (case$family == "binomial") {
    cases <- round(m$y * m$prior.weights)
    people <- c(cases, m$prior.weights - cases)
    y <- rep(rep(1:0, each = length(cases)), people)
    p <- rep(rep(signif(fitted(m), 12), 2), people)
    results$auc <- as.numeric(pROC::ci.auc(y, p, direction = "<", quiet = TRUE))
    group <- cut(p, unique(quantile(p, 0:5 / 5)), include.lowest = TRUE)
    expected <- tapply(p, group, sum)
    results$hosmer_lemeshow <- sum((tapply(y, group, sum) - expected)^2 / (expected * (1 - expected / c(table(group)))))
  }
  c(case[-1], formula = formula, weighted = weighted, list(results = lapply(results, few)))
}

models <- lapply(seq_len(if (in_full) as.integer(arguments[1]) else nrow(families)), one)
names(models) <- paste("model", seq_along(models))
record("diagnostics", c(list(data = d, new = new), models), if (in_full) arguments[2] else "tests/r/recorded")
