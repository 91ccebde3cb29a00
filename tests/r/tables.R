source("tests/r/oracle.R")
library(splines)
d <- MASS::birthwt
fit <- function(formula, data = d) glm(formula, binomial, data)
lr <- function(small, large) anova(small, large, test = "LRT")[2, "Pr(>Chi)"]

# The odds ratio of one coefficient, its profile limits by root-finding, and its likelihood-ratio p-value.
profiled <- function(m, name) {
  x <- model.matrix(m)
  rise <- settled_fit(m, x[, colnames(x) != name, drop = FALSE])$deviance - deviance(m)
  c(exp(c(coef(m)[[name]], profile_limits(m, name))), pchisq(rise, 1, lower.tail = FALSE))
}

adjusted <- fit(low ~ lwt + factor(race) + smoke)
nested <- fit(low ~ lwt + factor(race) / smoke)
curve <- fit(low ~ ns(lwt, 3) + smoke)
quartiles <- model.matrix(delete.response(terms(curve)), data.frame(lwt = quantile(d$lwt)[2:4], smoke = 0))
versus <- sweep(quartiles[-2, ], 2, quartiles[2, ])
sparse <- subset(d, !(race == 1 & smoke == 0))
linear <- lm(bwt ~ lwt + factor(race), d)
halves <- split(d, d$low)
smd <- function(x) abs(diff(tapply(x, d$low, mean))) / sqrt(mean(tapply(x, d$low, var)))

standardised <- function(m, variables, ...) {
  found <- marginaleffects::avg_comparisons(m, variables = variables, numderiv = "richardson", ...)
  cbind(found$estimate, found$conf.low, found$conf.high, found$p.value)
}
# An effect on two standardised risks, its extremes over the confidence ellipse of their logits, and the logits' test.
compared <- function(m, before, after, effect = `-`) {
  risks <- sapply(list(before, after), function(rows) predict(m, rows, type = "response"))
  slopes <- sapply(1:2, function(k) colMeans(model.matrix(formula(m), list(before, after)[[k]]) * risks[, k] * (1 - risks[, k])))
  means <- colMeans(risks)
  V <- (t(slopes) %*% vcov(m) %*% slopes + cov.wt(risks, method = "ML")$cov / nrow(risks)) / tcrossprod(means * (1 - means))
  angles <- seq(0, 2 * pi, length.out = 1e5)
  edge <- plogis(qlogis(means) + qnorm(0.975) * t(chol(V)) %*% rbind(cos(angles), sin(angles)))
  z <- diff(qlogis(means)) / sqrt(V[1, 1] + V[2, 2] - 2 * V[1, 2])
  rbind(c(effect(means[2], means[1]), range(effect(edge[2, ], edge[1, ])), 2 * pnorm(-abs(z))))
}
smoking <- function(...) compared(crossed, transform(d, smoke = 0), transform(d, smoke = 1), ...)
crossed <- glm(low ~ lwt + smoke * ui, binomial, d)
modified <- function(m) exp(coef(m)[["smoke"]] + sqrt(sandwich::vcovHC(m, "HC0")["smoke", "smoke"]) * qnorm(c(0.5, 0.025, 0.975)))
clustered <- transform(d, psu = seq_along(low) %% 20, w = age / 10)
design <- survey::svydesign(~psu, weights = ~w, data = clustered)

record("tables", list(
  risk_differences = rbind(compared(crossed, d, transform(d, lwt = lwt + 10)), smoking()),
  risk_ratio = smoking(`/`),
  p_equal_differences = standardised(crossed, "smoke", by = "ui", hypothesis = "b1 = b2")[4],
  modified_poisson = rbind(modified(glm(low ~ smoke, poisson, d)), modified(glm(low ~ smoke + lwt, poisson, d))),
  p_trend = lr(fit(low ~ smoke), fit(low ~ smoke + ftv)),
  survey = unname(c(coef(survey::svymean(~lwt, design)), sqrt(coef(survey::svyvar(~lwt, design))))),
  adjusted = t(sapply(names(coef(adjusted))[-1], profiled, m = adjusted)),
  p_terms = sapply(c(low ~ factor(race) + smoke, low ~ lwt + smoke, low ~ lwt + factor(race)), function(f) lr(fit(f), adjusted)),
  crude_smoke = unname(profiled(fit(low ~ smoke), "smoke")),
  strata = t(sapply(paste0("factor(race)", 1:3, ":smoke"), profiled, m = nested)),
  p_interaction = lr(adjusted, nested),
  curve = exp(drop(versus %*% coef(curve)) + sqrt(diag(versus %*% vcov(curve) %*% t(versus))) %o% qnorm(c(0.5, 0.025, 0.975))),
  p_curve = lr(fit(low ~ smoke), curve),
  p_curve_interaction = lr(curve, fit(low ~ ns(lwt, 3) * smoke)),
  p_empty_cell = lr(fit(low ~ smoke + factor(race), sparse), fit(low ~ smoke * factor(race), sparse)),
  subgroups = t(sapply(0:1, function(level) profiled(fit(low ~ lwt + factor(race) + smoke, d[d$ui == level, ]), "smoke"))),
  p_subgroups = lr(fit(low ~ lwt + factor(race) + smoke + ui), fit(low ~ lwt + factor(race) + smoke * ui)),
  means = cbind(coef(linear), confint(linear), summary(linear)$coefficients[, 4])[-1, ],
  p_means = drop1(linear, test = "F")[-1, "Pr(>F)"],
  two_groups = c(
    t.test(age ~ low, d)$p.value, wilcox.test(lwt ~ low, d, correct = FALSE)$p.value,
    chisq.test(d$race, d$low)$p.value, fisher.test(d$ht, d$low)$p.value, fisher.test(d$ftv, d$low)$p.value
  ),
  three_groups = c(oneway.test(age ~ race, d)$p.value, kruskal.test(lwt ~ race, d)$p.value, fisher.test(d$ptl, d$race)$p.value),
  smd_age = unname(smd(d$age)),
  quartiles = unname(quantile(halves[["0"]]$lwt)[2:4])
))
