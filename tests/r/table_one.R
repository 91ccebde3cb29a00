# Reference values for the tests of Table 1 in a survey, on the simulated table of designs.R.
source("tests/r/oracle.R")
suppressMessages(library(survey))
d <- as.data.frame(jsonlite::fromJSON(gsub("NaN|-?Infinity", "null", readLines("tests/r/recorded/designs.json")))$data)
d$high <- ifelse(d$stratum == 3, NA, d$gap > 0)
d$sparse <- cut(d$count, c(-1, 1, 3, 6, 100))
s <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = d)
shares <- function(formula, design = s) unname(svychisq(formula, design)$p.value)
t_on_design <- function(found) 2 * pt(-abs(unname(found$statistic)), degf(s))

# The between-groups sum of squares, with Kish's effective sizes, referred to Satterthwaite's F.
means <- svyby(~x, ~g, s, svymean, covmat = TRUE)
sizes <- c(tapply(d$w, d$g, function(w) sum(w)^2 / sum(w^2)))
between <- diag(sizes) - sizes %o% sizes / sum(sizes)
effects <- Re(eigen(between %*% vcov(means))$values)
df <- sum(effects)^2 / sum(effects^2)

# Standardised differences under weights, from survey's weighted moments, as the tableone package has them.
arms <- lapply(0:1, function(arm) subset(svydesign(~1, weights = ~w, data = d), y == arm))
of_arms <- function(statistic, formula) sapply(arms, function(arm) coef(statistic(formula, arm))[[1]])
smokers <- of_arms(svymean, ~smoke)

record("table_one", list(
  weighted_means = of_arms(svymean, ~x),
  weighted_smd = abs(c(
    diff(of_arms(svymean, ~x)) / sqrt(mean(of_arms(svyvar, ~x))),
    diff(smokers) / sqrt(mean(smokers * (1 - smokers)))
  )),
  domain_quartiles = unname(coef(svyquantile(~x, subset(s, smoke == 1), 1:3 / 4, ci = FALSE))),
  domain_shares = shares(~g + y, subset(s, smoke == 1)),
  shares = c(shares(~smoke + y), shares(~g + y), shares(~trials + g), shares(~high + g, subset(s, !is.na(high)))),
  empty_cell = shares(~sparse + trials),
  mean = t_on_design(svyttest(x ~ y, s)),
  three_means = pf(drop(coef(means) %*% between %*% coef(means)) / sum(effects), df, df * degf(s), lower.tail = FALSE),
  # survey ranks tied values by the order of the rows, so the ties are broken.
  ranks = t_on_design(svyranktest(I(x + w / 1e5) ~ y, s)),
  exact_ranks = wilcox.test(c(1, 2, 3), c(4, 5, 6))$p.value
))
