source("tests/r/oracle.R")
library(survival)
d <- MASS::birthwt
fit <- function(formula, data = d) glm(formula, binomial, data)
lr <- function(small, large) anova(small, large, test = "LRT")[2, "Pr(>Chi)"]
# Whether smoking has one odds ratio, when every other term has its own in each group g.
equal <- function(data) lr(fit(low ~ smoke + g * (lwt + factor(race)), data), fit(low ~ g * (smoke + lwt + factor(race)), data))

by_age <- transform(d, g = factor(ifelse(bwt > 3700, "heavy", ifelse(age > 22, "older", "younger"))))
pairs <- transform(infert, g = factor(induced > 0))
sets <- function(formula) clogit(formula, pairs)$loglik[2]
gaps <- transform(d, age = replace(age, seq(1, 189, 4), NA), lwt = replace(lwt, seq(2, 189, 5), NA))
smoking <- function(formula, data) exp(coef(fit(formula, data))[["smoke"]])
bands <- cut(d$lwt, c(0, 110, 130, Inf))

record("comparisons", list(
  p_equal = equal(transform(d, g = factor(ui))),
  p_crude = lr(fit(low ~ smoke + ui), fit(low ~ smoke * ui)),
  p_without_heavy = equal(droplevels(subset(by_age, g != "heavy"))),
  p_lacking_a_level = equal(subset(transform(d, g = factor(age > 22)), !(age > 22 & race == 2))),
  p_split_sets = pchisq(2 * (sets(case ~ spontaneous:g + strata(stratum, g)) - sets(case ~ spontaneous + strata(stratum, g))), 1, lower.tail = FALSE),
  common = sapply(c(low ~ smoke, low ~ smoke + age, low ~ smoke + lwt), smoking, data = na.omit(gaps)),
  own = sapply(c(low ~ smoke, low ~ smoke + age, low ~ smoke + lwt), smoking, data = gaps),
  p_medians = lr(fit(low ~ smoke), fit(low ~ smoke + ave(lwt, bands, FUN = median))),
  p_scores = lr(fit(low ~ smoke), fit(low ~ smoke + c(0, 1, 5)[race]))
))
