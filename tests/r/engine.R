# Reference values for the engine, anova, profile intervals and the printed summary.
source("tests/r/oracle.R")
data(birthwt, package = "MASS")
table_of <- function(x) lapply(as.data.frame(x), function(column) I(as.numeric(column)))
printed <- function(x) I(trimws(capture.output(print(x)), "right"))

full <- glm(low ~ age + lwt + factor(race) + smoke + ht + ui, binomial, birthwt,
  control = list(epsilon = 1e-15, maxit = 200))  # anova's sub-models inherit this
small <- glm(low ~ smoke, binomial, birthwt)
weight <- glm(bwt ~ lwt + factor(race) * smoke, gaussian, birthwt)
lighter <- glm(bwt ~ lwt, gaussian, birthwt)
firth <- logistf::logistf(low ~ lwt + factor(ptl) + smoke, birthwt,
  control = logistf::logistf.control(maxit = 500, lconv = 1e-12, gconv = 1e-12, xconv = 1e-12),
  plcontrol = logistf::logistpl.control(maxit = 5000, lconv = 1e-11, xconv = 1e-11))
# The raw cubic's last coefficient is that of the same cubic in a centred year, which R fits accurately.
birthwt$year <- birthwt$age + 1980
cubic <- glm(low ~ smoke + I(year - 2003) + I((year - 2003)^2) + I((year - 2003)^3), binomial, birthwt)
aliased <- c("low ~ age + I(2 * age) + smoke", "low ~ factor(ftv) * factor(race)", "low ~ year + lwt + age + I(lwt - age)",
  "low ~ 0 + smoke + I(1 - smoke) + factor(race)", "low ~ factor(race):factor(smoke)", "low ~ poly(age, 3) + age + I(age^2)",
  "low ~ I(age * 0 + 0.1) + smoke")

visits <- glm(ftv ~ age + smoke, quasi(link = "log", variance = "mu^2"), birthwt)

record("engine", list(
  zeros = unname(coef(summary(visits))[, 1:2]),
  sequential = table_of(anova(full)), sequential_rao = table_of(anova(full, test = "Rao")),
  sequential_f = table_of(anova(weight)), nested = table_of(anova(small, full)),
  reversed_rao = table_of(anova(full, small, test = "Rao")), nested_f = table_of(anova(lighter, weight)),
  limits = profile_limits(full), gaussian_limits = profile_limits(weight, level = 0.9),
  summary = printed(summary(full)), gaussian_summary = printed(summary(weight)), anova = printed(anova(full)),
  firth = list(coef = unname(coef(firth)), se = sqrt(unname(diag(vcov(firth)))), p = unname(firth$prob),
               limits = unname(cbind(firth$ci.lower, firth$ci.upper))),
  cubic = list(rows = unname(coef(summary(cubic))[c(2, 5), 1:2]), deviance = deviance(cubic)),
  aliased = sapply(aliased, function(f) I(unname(coef(glm(as.formula(f), gaussian, birthwt)))), simplify = FALSE)
))
