# Reference values for add_each and mean_ratios.
source("tests/r/oracle.R")
d <- MASS::birthwt
d$lwt[seq(1, 189, by = 7)] <- NA
terms <- c("smoke", "factor(race)", "log2(lwt)")
fits <- lapply(terms, function(term) glm(reformulate(c("age", term), "low"), binomial, d))
added <- do.call(rbind, lapply(fits, function(m) coef(summary(m))[-(1:2), , drop = FALSE]))
costs <- glm(bwt ~ smoke + age, Gamma("log"), d)
smoke <- coef(summary(costs))["smoke", ]

record("screening", list(
  coefficients = unname(added),
  q_values = unname(p.adjust(added[, 4], "BH")),
  limits = unname(do.call(rbind, lapply(fits, function(m) profile_limits(m, names(coef(m))[-(1:2)])))),
  p_terms = sapply(fits, function(m) anova(m, test = "LRT")[3, "Pr(>Chi)"]),
  rows = sapply(fits, nobs),
  mean_ratio = exp(smoke[[1]] + c(0, -1, 1) * qt(0.975, df.residual(costs)) * smoke[[2]])
))
