# drop1, add1, step, car's Anova, broom and MASS::glm.nb on random models of simulated data.
# For a wider comparison, give a number of models, run tests/inference/test_selection.py, and restore the file:
#   Rscript tests/r/selection.R 400
source("tests/r/oracle.R")
count <- as.integer(c(commandArgs(TRUE), 24)[1])

# The sub-models that R's functions fit for themselves must settle too, or score tests keep only four digits.
single_fit <- stats::glm.fit
assignInNamespace("glm.fit", ns = "stats", function(x, y, weights = NULL, start = NULL, etastart = NULL,
                                                    mustart = NULL, ...) {
  fit <- single_fit(x, y, weights, start, etastart, mustart, ...)
  for (attempt in seq_len(20 * (NCOL(x) > 0))) {
    before <- fit$linear.predictors
    fit <- single_fit(x, y, weights, estimates_or_zero(fit), ...)
    if (max(abs(before - fit$linear.predictors)) < 1e-9) break
  }
  fit
})
glm <- stats::glm
suppressMessages({ library(MASS); library(splines) })
tight_theta <- theta.ml
formals(tight_theta)$eps <- 1e-11
assignInNamespace("theta.ml", tight_theta, "MASS")

set.seed(11)
n <- 150
d <- data.frame(x = round(rnorm(n), 2), z = round(runif(n, 1, 4), 2), u = round(rnorm(n), 1), b = rbinom(n, 1, 0.5),
                f = sample(letters[1:3], n, TRUE), g = sample(c("p", "q"), n, TRUE),
                w = sample(1:3, n, TRUE), time = sample(5:20, n, TRUE) / 10)
d$copy <- 2 * d$x + d$b
eta <- with(d, 0.4 * x + 0.5 * (f == "b") + 0.3 * b * (g == "q") - 0.15 * z)
d$event <- rbinom(n, 1, plogis(eta))
d$hits <- rbinom(n, 6, plogis(eta))
d$visits <- rnbinom(n, size = 2, mu = d$time * exp(1 + eta))
d$cost <- round(rgamma(n, 4, 4 / exp(1 + eta / 2)), 2)

kinds <- list(
  c("event", "binomial()"), c("cbind(hits, 6 - hits)", "binomial(link='probit')"), c("visits", "poisson()"),
  c("visits", "quasipoisson()"), c("cost", "gaussian()"), c("cost", "Gamma(link='log')"),
  c("visits", "nb"), c("cbind(hits, 6 - hits)", "quasibinomial()"), c("cost", "gaussian(link='log')"),
  c("cost", "inverse.gaussian(link='log')"), c("visits", "negative.binomial(3)")
)
pieces <- c("x", "z", "u", "f", "g", "b", "f * g", "x * f", "b * g", "x * z", "poly(u, 2)", "x + b + copy", "x * b * g")
further <- c("x", "u", "f", "g", "log(z)", "ns(time, 2)", "b * f", "x * g", "copy")

table_of <- function(table) c(list(rows = I(rownames(table))), lapply(as.list(table), function(v) I(signif(v, 10))))
quietly <- function(value) suppressMessages(suppressWarnings(value))

one_case <- function(number) {
  kind <- kinds[[(number - 1) %% length(kinds) + 1]]
  right <- paste(sample(pieces, sample(2:3, 1)), collapse = " + ")
  if (runif(1) < 0.15) right <- paste(right, "- 1")
  if (runif(1) < 0.3) right <- paste(right, "+ offset(log(time))")
  case <- list(formula = paste(kind[1], "~", right), family = kind[2],
               scope = paste("~ . +", paste(sample(further, 4), collapse = " + ")),
               k = sample(c(2, 5), 1), test = sample(c("LRT", "F", "Rao"), 1),
               direction = sample(c("both", "both", "backward", "forward"), 1))
  case$arguments <- list(weights = "w", subset = "z < 3.6")[runif(2) < 0.3]
  arguments <- c(list(as.formula(case$formula, globalenv()), data = quote(d)), lapply(case$arguments, str2lang))
  m <- quietly(if (kind[2] == "nb") {
    do.call("glm.nb", c(arguments, control = quote(glm.control(1e-9, 25))))
  } else {
    do.call("glm", c(arguments, family = str2lang(kind[2])))
  })
  if (kind[2] == "nb") for (again in 1:2) m <- quietly(update(m, init.theta = m$theta))
  # Without an intercept, drop1's score tests disagree with anova's, and with their definition.
  if (case$test == "Rao" && !attr(terms(m), "intercept")) case$test <- "LRT"
  scope <- as.formula(case$scope, globalenv())
  case$theta <- c(m$theta, m$SE.theta)
  case$drop1 <- table_of(quietly(drop1(m, test = case$test, k = case$k)))
  if (length(add.scope(m, update(formula(m), scope)))) {
    added <- quietly(add1(m, scope, test = case$test, k = case$k))
    # Without an intercept, the candidates change each other's coding unless they are tried one at a time.
    for (term in rownames(added)[-1]) added[term, ] <- quietly(add1(m, term, test = case$test, k = case$k))[2, ]
    # add1's own score tests can be wrong with an offset; anova's are not.
    for (row in which(case$test == "Rao" & added$Df > 0)) {
      larger <- quietly(update(m, paste("~ . +", rownames(added)[row])))
      if (kind[2] == "nb") larger <- do.call("glm", c(list(formula(larger), m$family), arguments[-1]))
      score <- anova(structure(m, class = c("glm", "lm")), larger, test = "Rao")$Rao[2] / summary(m)$dispersion
      added[row, ncol(added) - 1:0] <- c(score, pchisq(score, added$Df[row], lower.tail = FALSE))
    }
    case$add1 <- table_of(added)
  }
  # With aliased columns car refuses type III, and counts degrees of freedom by column rather than by rank.
  if (!anyNA(coef(m))) {
    case$type <- sample(2:3, 1)
    statistics <- c(LR = "LR", Wald = "Wald", F = "F")
    case$Anova <- lapply(statistics, function(s) table_of(quietly(car::Anova(m, type = case$type, test.statistic = s))))
  }
  if (!is.na(AIC(m))) {
    chosen <- quietly(step(m, scope, direction = case$direction, k = case$k, trace = 0))
    case$step <- list(formula = deparse1(formula(chosen)), aic = extractAIC(chosen, k = case$k)[2])
  }
  if (kind[2] != "nb") case$glance <- as.list(quietly(broom::glance(m)))
  case$tidy <- as.data.frame(quietly(broom::tidy(m)))
  case
}

printed <- function(value) paste(trimws(capture.output(value), "right"), collapse = "\n")
m <- glm(event ~ x + z + f * g, binomial, d)
q <- glm(visits ~ x * b + f, quasipoisson, d)
record("selection", list(
  data = d,
  cases = Filter(is.list, lapply(seq_len(count), function(i) try(one_case(i)))),  # R fails to fit a few
  printed = list(
    drop1 = printed(drop1(m, test = "Rao")), add1 = printed(add1(q, ~ . + z + x:f, test = "F")),
    Anova = printed(car::Anova(q, test.statistic = "F")), step = printed(invisible(step(m, ~ . + b + u)))
  )
))
