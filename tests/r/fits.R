# Simulates data and models, and records R's fit of each.
#   Rscript tests/r/fits.R               the small sample that the tests read
#   Rscript tests/r/fits.R COUNT FOLDER  larger data sets, for fits.py
source("tests/r/oracle.R")

FAMILIES <- list(
  binomial = c("logit", "probit", "cloglog", "cauchit", "log", "identity"),
  poisson = c("log", "sqrt", "identity"),
  gaussian = c("identity", "log", "inverse"),
  Gamma = c("inverse", "log", "identity"),
  inverse.gaussian = c("1/mu^2", "inverse", "log", "identity"),
  quasibinomial = c("logit", "probit"),
  quasipoisson = c("log", "sqrt"),
  negative.binomial = "log",
  quasi = "log"
)
PAIRS <- stack(FAMILIES)
TERMS <- c("x", "x + g", "x * b", "g + b + log(z)", "x + z + g", "b + x + I(x^2)", "g + x:g", "0 + g + x",
           "b * g", "poly(z, 2) + b", "1")
pick <- function(values) values[[sample.int(length(values), 1)]]
sometimes <- function(chance, value) if (runif(1) < chance) value

simulate_case <- function(number, rows) {
  pair <- PAIRS[(number - 1) %% nrow(PAIRS) + 1, ]
  name <- as.character(pair$ind)
  options <- switch(name, negative.binomial = list(theta = 3), quasi = list(variance = "mu^2"))
  options$link <- pair$values
  family <- do.call(if (name == "negative.binomial") MASS::negative.binomial else name, options)
  d <- data.frame(x = round(rnorm(rows), 2), z = round(runif(rows, 1, 9), 1), b = rbinom(rows, 1, 0.5),
                  g = sample(c("a", "b", "c"), rows, TRUE), w = sample(3, rows, TRUE))
  is_proportion <- grepl("binomial", name) && name != "negative.binomial"
  # The means stay well inside each link's range, so that R can usually find the maximum.
  ends <- family$linkfun(if (is_proportion) c(0.25, 0.55) else c(4, 8))
  d$o <- signif(runif(rows) * diff(ends) / 10, 3)
  mu <- family$linkinv(ends[1] + diff(ends) * plogis(d$x + d$b - (d$g == "b")))
  case <- list(family = sub(".", "_", name, fixed = TRUE), options = options,
               arguments = c(weights = sometimes(0.4, "w"), offset = sometimes(0.2, "o"),
                             subset = sometimes(0.3, "z > 2 | b == 1")))
  outcome <- "y"
  if (is_proportion) {
    form <- pick(c("binary", "counts", "proportion"))
    trials <- if (form == "binary") 1 else sample(2:9, rows, TRUE)
    d$y <- rbinom(rows, trials, mu)
    if (form == "counts") {
      d$n <- trials
      outcome <- "cbind(y, n - y)"
    } else if (form == "proportion") {
      d$w <- trials
      outcome <- "I(y / w)"
      case$arguments[["weights"]] <- "w"
    }
  } else if (grepl("poisson|negative", name)) {
    d$y <- rpois(rows, mu)
  } else {
    d$y <- round(rgamma(rows, 15, 15 / mu), 2)
    d$w <- d$w * pick(c(1, 0.7))
  }
  for (column in c("y", "x", "g", "w", "o")) d[sometimes(0.25, sample(rows, 2)), column] <- NA
  case$formula <- paste(outcome, "~", pick(TERMS), sometimes(0.2, "+ offset(o)"))
  case$data <- d
  case$expected <- tryCatch(suppressWarnings(fit_case(case, family, number %% 4 == 0)), error = function(e) NULL)
  case$arguments <- as.list(case$arguments)
  case
}

fit_case <- function(case, family, with_limits) {
  d <- case$data
  fit <- eval(as.call(c(quote(glm), str2lang(case$formula), quote(family), quote(d), lapply(case$arguments, str2lang))))
  stopifnot(fit$converged, !fit$boundary)
  x <- model.matrix(fit)
  term <- attr(x, "assign")
  # anova() and the null deviance come from fits that stop early, so each is settled here.
  deviances <- sapply(0:max(term), function(last) {
    if (!any(term <= last)) return(fit$null.deviance)
    settled_fit(fit, x[, term <= last, drop = FALSE])$deviance
  })
  # Without an intercept the null model can have an impossible mean, where R's infinite deviance may be NaN.
  deviances[is.nan(deviances)] <- Inf
  summarised <- summary(fit)
  list(coefficients = coef(fit), errors = I(unname(sqrt(diag(vcov(summarised))))), deviance = fit$deviance,
       null_deviance = deviances[1], aic = fit$aic, dispersion = summarised$dispersion,
       df_residual = fit$df.residual, df_null = fit$df.null, sequential = I(deviances),
       limits = if (with_limits && case$family %in% c("binomial", "poisson")) {
         tryCatch(profile_limits(fit), error = function(e) NULL)
       })
}

set.seed(1)
arguments <- commandArgs(trailingOnly = TRUE)
if (length(arguments)) {
  cases <- lapply(seq_len(as.integer(arguments[1])), function(number) simulate_case(number, pick(c(80, 150, 300))))
  record("fits", cases, arguments[2])
} else {
  record("fits", Filter(function(case) length(case$expected), lapply(seq_len(nrow(PAIRS)), simulate_case, rows = 50)))
}
