# Reference values for two_by_two, from stats and epiR.
source("tests/r/oracle.R")
suppressMessages(library(epiR))
fourfold <- function(t) as.table(matrix(c(t[1], t[3], t[2] - t[1], t[4] - t[3]), 2))
three <- function(x) unname(unlist(x))

# fisher.test finds its limits to four digits only.
exact_limits <- function(t) {
  k <- max(0, t[1] + t[3] - t[4]):min(t[2], t[1] + t[3])
  excess <- function(b, side) {
    logs <- dhyper(k, t[2], t[4], t[1] + t[3], log = TRUE) + b * k
    sum(exp(logs - max(logs))[side]) / sum(exp(logs - max(logs))) - 0.025
  }
  limit <- function(side, end) if (all(side)) end else exp(uniroot(excess, c(-30, 30), side = side, tol = 1e-13)$root)
  c(limit(k >= t[1], 0), limit(k <= t[1], Inf))
}

mid_p <- function(t) {
  tail <- phyper(t[1], t[2], t[4], t[1] + t[3]) - dhyper(t[1], t[2], t[4], t[1] + t[3]) / 2
  2 * min(tail, 1 - tail)
}

# Mid-P melded limits, by adaptive integration. bound() is the exposed risk that goes with an effect.
melded <- function(t, bound, range) {
  half <- function(x, k) integrate(function(u) {
    risk <- bound(qbeta(u, t[3] + 1 - k, t[4] - t[3] + k), x)
    if (t[1] + k == 0) as.numeric(risk >= 0) else pbeta(risk, t[1] + k, t[2] - t[1] + 1 - k)
  }, 0, 1, rel.tol = 1e-8, subdivisions = 1000, stop.on.error = FALSE)$value
  sapply(c(0.025, 0.975), function(share) {
    excess <- function(x) (half(x, 0) + half(x, 1)) / 2 - share
    if (excess(range[1]) > 0) -Inf else if (excess(range[2]) < 0) Inf else uniroot(excess, range, tol = 1e-10)$root
  })
}

# Events and people among the exposed, then among the others.
tables <- list(c(43, 54, 3, 21), c(30, 74, 29, 115), c(1, 9, 5, 12), c(0, 10, 6, 20), c(7, 15, 0, 9),
               c(12, 12, 8, 33), c(150, 40000, 3100, 900000), c(0, 20, 8, 22), c(9, 25, 0, 20))
single <- lapply(tables, function(t) {
  found <- suppressWarnings(epi.2by2(fourfold(t), units = 1))$massoc.detail
  list(counts = t, OR = exact_limits(t), fisher = fisher.test(fourfold(t))$p.value,
       pearson = suppressWarnings(chisq.test(fourfold(t), correct = FALSE))$p.value,
       mid_p = mid_p(t),
       melded = list(exp(melded(t, function(risk, x) risk * exp(x), c(-20, 20))), melded(t, `+`, c(-1, 1))),
       RR = three(found$RR.strata.score)[-1], RD = three(found$ARisk.strata.score)[-1])
})

d <- MASS::birthwt
x <- table(factor(d$smoke, 1:0), factor(d$low, 1:0), d$race)
mh <- mantelhaen.test(x, correct = FALSE)
found <- suppressWarnings(epi.2by2(x, units = 1))$massoc.detail
rao <- function(link) {
  family <- binomial(link)
  common <- glm(low ~ factor(race) + smoke, family, d, start = c(family$linkfun(0.3), 0, 0, 0))
  anova(common, glm(low ~ factor(race) * smoke, family, d, start = c(coef(common), 0, 0)), test = "Rao")[2, "Pr(>Chi)"]
}
pairs <- mantelhaen.test(with(infert, table(spontaneous > 0, case, stratum)), correct = FALSE)

record("contingency", list(
  single = single,
  OR = unname(c(mh$estimate, mh$conf.int)), RR = three(found$RR.mh.wald), RD = three(found$ARisk.mh.sato), p = mh$p.value,
  agree = list(OR = rao("logit"), RR = rao("log"), RD = rao("identity")),
  matched = unname(c(pairs$estimate, pairs$conf.int, pairs$p.value))
))
