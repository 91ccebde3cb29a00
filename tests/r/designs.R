# Reference values for clogit (survival), geeglm (geepack), svyglm (survey) and pool (mice), on simulated data.
source("tests/r/oracle.R")
suppressMessages({library(survival); library(geepack); library(survey); library(mice); library(splines)})
set.seed(8)

n <- 360
d <- data.frame(
  x = round(rnorm(n), 2), age = sample(30:79, n, TRUE), smoke = rbinom(n, 1, 0.4),
  g = sample(c("a", "b", "c"), n, TRUE), time = round(runif(n, 0.5, 3), 1), w = round(runif(n, 20, 400), 1),
  set = sample(70, n, TRUE), ward = sample(45, n, TRUE, prob = 5 + 1:45), site = sample(3, n, TRUE),
  stratum = rep(1:9, each = 40), psu = sample(4, n, TRUE), trials = sample(2:6, n, TRUE), one = rep(1:90, each = 4)
)
shared <- rnorm(45, sd = 0.6)[d$ward]
eta <- 0.6 * d$x + 0.7 * d$smoke + 0.02 * (d$age - 55) + 0.4 * (d$g == "c") + shared
d$y <- rbinom(n, 1, plogis(eta - 1))
d$events <- rbinom(n, d$trials, plogis(eta - 1))
d$count <- rpois(n, d$time * exp(eta / 2))
d$level <- round(exp(2 + eta / 4 + rnorm(n, sd = 0.3)), 2)
d$case <- ave(eta - log(-log(runif(n))), d$one, FUN = function(u) u == max(u))
d$gap <- replace(d$x, sample(n, 40), NA)
d$population <- c(4, 5, 8, 10, 20, 6, 50, 12, 9)[d$stratum]
d$lone <- ifelse(d$stratum %in% c(2, 5), 1, d$psu)
d$band <- d$set %% 2

estimates <- function(fit) list(coef = coef(fit), vcov = vcov(fit))

exact <- function(formula, data = d, ...) {
  eval(bquote(clogit(.(formula), data, method = "exact", eps = 1e-13, toler.chol = 1e-14, iter.max = 100)))
}
matched <- function(formula, subset = "TRUE") {
  fit <- exact(as.formula(formula), d[eval(str2lang(subset), d), ])
  c(list(formula = formula, subset = subset, loglik = fit$loglik, nobs = nobs(fit), BIC = BIC(fit)), estimates(fit))
}
matched_limits <- function() {
  whole <- exact(y ~ x + smoke + strata(set))
  rise <- function(b) 2 * (whole$loglik[2] - exact(y ~ x + offset(held) + strata(set), cbind(d, held = b * d$smoke))$loglik[2])
  sapply(c(-3, 3), function(far) uniroot(function(b) rise(b) - qchisq(0.95, 1), coef(whole)[[2]] + c(0, far), tol = 1e-11)$root)
}

by_ward <- d[order(d$ward), ]
gee <- function(formula, family, corstr = "exchangeable", weights = "1", link = NULL) {
  data <- na.omit(by_ward[union(all.vars(as.formula(formula)), c("ward", "w"))])
  data$g <- if (!is.null(data$g)) factor(data$g)
  data$prior <- eval(str2lang(weights), data)
  chosen <- do.call(family, as.list(link))
  fit <- suppressWarnings(geeglm(as.formula(formula), chosen, data, weights = prior, id = ward, corstr = corstr,
                                 control = geese.control(epsilon = 1e-13, maxit = 500)))
  c(list(formula = formula, family = family, link = chosen$link, corstr = corstr, weights = weights,
         scale = unname(fit$geese$gamma), correlation = unname(c(fit$geese$alpha, 0)[1])), estimates(fit))
}

# Rao and Scott's second-order F test that some coefficients are zero.
rao_scott <- function(fit, chosen, df) {
  independent <- fit$naive.cov[chosen, chosen, drop = FALSE]
  effects <- Re(eigen(solve(independent, vcov(fit)[chosen, chosen, drop = FALSE]))$values)
  numerator <- sum(effects)^2 / sum(effects^2)
  statistic <- sum(coef(fit)[chosen] * solve(independent, coef(fit)[chosen])) / sum(effects)
  pf(statistic, numerator, numerator * df, lower.tail = FALSE)
}
surveyed <- function(formula, family, design, subset = "TRUE", link = NULL, lonely = "fail") {
  options(survey.lonely.psu = lonely)
  arguments <- lapply(design, function(value) if (is.character(value)) as.formula(value) else value)
  s <- do.call(svydesign, c(arguments, list(data = d)))[eval(str2lang(subset), d), ]
  chosen <- do.call(family, as.list(link))
  fit <- NULL
  for (attempt in 1:6) {
    fit <- do.call(svyglm, list(as.formula(formula), s, family = chosen, start = if (attempt > 1) coef(fit),
                                control = list(epsilon = 1e-14, maxit = 200)))
  }
  last <- tail(attr(terms(fit), "term.labels"), 1)
  df <- degf(fit$survey.design)
  c(list(formula = formula, family = family, link = chosen$link, design = c(design, lonely_psu = lonely),
         subset = subset, df = df, confint = confint(fit, ddf = df), last = last,
         p_last = rao_scott(fit, attr(model.matrix(fit), "assign") == length(labels(terms(fit))), df)), estimates(fit))
}
full <- list(ids = "~psu", strata = "~stratum", weights = "~w", nest = TRUE)
rows <- list(ids = "~1", strata = "~stratum", weights = "~w")
lone <- modifyList(full, list(ids = "~lone"))

# A level that one row alone has.
single <- "level ~ x + I(w == max(w))"
weighted_fit <- svyglm(y ~ x + smoke, svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d),
                       family = quasibinomial, control = list(epsilon = 1e-14))
clustered_fit <- geeglm(y ~ x + smoke, binomial, by_ward, id = ward, control = geese.control(epsilon = 1e-13))

holes <- transform(d[c("y", "case", "x", "age", "smoke", "g", "level")], x = d$gap, g = factor(replace(g, sample(n, 50), NA)))
filled <- lapply(mice::complete(mice(holes, m = 6, seed = 1, printFlag = FALSE), "all"), function(part) part[c("x", "g")])
pooled <- function(fit, smaller = NULL, count = 6, dfcom = NULL) {
  each <- function(f) as.mira(lapply(filled[1:count], function(part) f(cbind(part, d[setdiff(names(d), names(part))]))))
  fits <- each(fit)
  whole <- pool(fits, dfcom = dfcom)
  table <- summary(whole, conf.int = TRUE)
  joint <- if (!is.null(smaller)) D1(fits, each(smaller))$result[1, 1:4]
  list(estimate = table$estimate, std_error = table$std.error, df = table$df, p_value = table$p.value,
       conf_low = table$`2.5 %`, fmi = whole$pooled$fmi, D1 = unname(joint))
}
options(survey.lonely.psu = "fail")

record("designs", list(
  data = d,
  clogit = list(
    matched("case ~ x + smoke + g + strata(one)"),
    matched("case ~ gap * smoke + strata(one)", "age > 35"),
    matched("y ~ x + smoke + g + strata(set)"),
    matched("y ~ x + offset(log(time)) + strata(set)"),
    matched("y ~ ns(age, 3) + gap + strata(site)"),
    matched("y ~ x + smoke + strata(site, g)"),
    matched("y ~ smoke + smoke:band + strata(set)"),
    matched("I(1 - case) ~ g + poly(age, 2) - 1 + strata(one)")
  ),
  clogit_limits = matched_limits(),
  geeglm = list(
    gee("y ~ x + smoke + g", "binomial"),
    gee("y ~ gap + smoke", "binomial", "independence"),
    gee("y ~ gap * smoke", "binomial", link = "probit"),
    gee("y ~ x + smoke", "binomial", weights = "w / 100"),
    gee("y ~ smoke + g", "poisson"),
    gee("count ~ x + smoke + offset(log(time))", "poisson", weights = "w"),
    gee("count ~ x + age + offset(log(time))", "poisson", "independence", weights = "w"),
    gee("level ~ x + g + age", "gaussian"),
    gee("level ~ x + smoke", "Gamma", link = "log"),
    gee("level ~ x + smoke", "Gamma"),
    gee("cbind(events, trials - events) ~ x + smoke", "binomial")
  ),
  svyglm = list(
    surveyed("y ~ x + smoke + g", "quasibinomial", full),
    surveyed("y ~ gap + g", "quasibinomial", full, "age > 70 & stratum != 3"),
    surveyed("y ~ smoke + ns(age, 3)", "quasibinomial", full, "age > median(age)"),
    surveyed("y ~ x + g", "quasibinomial", c(full, fpc = "~population"), link = "probit"),
    surveyed("level ~ x + g", "gaussian", list(ids = "~psu", strata = "~stratum", fpc = "~population", nest = TRUE)),
    surveyed("level ~ x + g", "gaussian", c(full, fpc = "~I(4 / population)"), "smoke == 1"),
    surveyed("count ~ offset(log(time)) + gap + g", "quasipoisson", rows),
    surveyed("y ~ x + g", "quasibinomial", c(rows, fpc = "~I(population * 10)"), "age < 50"),
    surveyed("y ~ smoke + g", "quasipoisson", list(ids = "~0", weights = "~w")),
    surveyed("level ~ x + g", "Gamma", list(ids = "~ward + one", weights = "~w"), link = "log"),
    surveyed("y ~ x + g", "quasibinomial", lone, lonely = "adjust"),
    surveyed("y ~ gap + g", "quasibinomial", lone, "age > 55", lonely = "adjust"),
    surveyed("y ~ x + g", "quasibinomial", lone, lonely = "certainty"),
    surveyed("cbind(events, trials - events) ~ x + g", "quasibinomial", full)
  ),
  single_row = list(geeglm = gee(single, "gaussian"), svyglm = surveyed(single, "gaussian", full)),
  residuals = list(
    deviance = unname(residuals(weighted_fit)[1:5]), pearson = unname(residuals(weighted_fit, "pearson")[1:5]),
    geeglm = c(residuals(clustered_fit))[order(order(d$ward))][1:5]
  ),
  imputations = unname(filled),
  pool = list(
    logistic = pooled(function(part) glm(y ~ x + smoke + g, binomial, part), function(part) glm(y ~ x + smoke, binomial, part)),
    linear = pooled(function(part) glm(level ~ age + x * g, gaussian, part), function(part) glm(level ~ age, gaussian, part)),
    two = pooled(function(part) glm(y ~ x + smoke + g, binomial, part), count = 2),
    clogit = pooled(function(part) exact(case ~ x + g + strata(one), part)),
    svyglm = pooled(function(part) {
      s <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = part)
      svyglm(level ~ x + g, s)
    }, dfcom = 36 - 9)
  )
))
