# Reference values for svrepdesign, on the simulated table of designs.R.
source("tests/r/oracle.R")
suppressMessages(library(survey))
d <- as.data.frame(jsonlite::fromJSON(gsub("NaN|-?Infinity", "null", readLines("tests/r/recorded/designs.json")))$data)
d$unit <- as.integer(interaction(d$psu, d$stratum, drop = TRUE))
d$half <- d$psu %% 2
stratified <- svydesign(~unit, strata = ~stratum, weights = ~w, data = d)
paired <- svydesign(~half, strata = ~stratum, weights = ~w, nest = TRUE, data = d)
set.seed(1)
made <- list(
  JK1 = as.svrepdesign(svydesign(~unit, weights = ~w, data = d), "JK1"), JKn = as.svrepdesign(stratified, "JKn"),
  BRR = as.svrepdesign(paired, "BRR"), Fay = as.svrepdesign(paired, "Fay", fay.rho = 0.3),
  bootstrap = as.svrepdesign(stratified, "subbootstrap", replicates = 30)
)
made$ACS <- made$`successive-difference` <- made$JK2 <- made$Fay
rm(glm)  # svyglm must find the one of stats.
d$g <- NULL  # It would hide a variable of svyglm.

record("replicates", sapply(names(made), simplify = FALSE, function(type) {
  factors <- unname(as.matrix(weights(made[[type]], "replication")))
  rscales <- if (type == "JKn") made[[type]]$rscales
  mse <- type %in% c("JK1", "ACS", "Fay")
  s <- suppressWarnings(svrepdesign(data = d, weights = ~w, repweights = factors * d$w, type = type, mse = mse,
                                    rho = if (type == "Fay") 0.3, rscales = rscales))
  fit <- function(design) {
    m <- svyglm(y ~ x + smoke, design, family = quasibinomial())
    unname(vcov(m)[, ])
  }
  domain <- subset(s, stratum > 2)
  list(unit = d$unit, factors = factors[match(seq_len(max(d$unit)), d$unit), ], rscales = rscales, mse = mse,
       vcov = fit(s), df = degf(s), domain_vcov = fit(domain), domain_df = degf(domain),
       shares = unname(svychisq(~smoke + y, s)$p.value))
}))
