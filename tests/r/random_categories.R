# R's answers for random_categories.py: Rscript tests/r/random_categories.R FOLDER
suppressMessages({ library(ordinal); library(nnet) })
folder <- commandArgs(TRUE)[1]
answer <- function(case) {
  d <- na.omit(read.csv(file.path(folder, case$file), stringsAsFactors = TRUE))
  d$y <- factor(d$y)
  formula <- as.formula(case$formula)
  ordinal <- suppressWarnings(clm(formula, data = d, control = list(gradTol = 1e-10, maxIter = 500)))
  nominal <- multinom(formula, d, trace = FALSE, reltol = 1e-16, abstol = 0, maxit = 5000, Hess = TRUE, MaxNWts = 1e4)
  errors <- function(m) tryCatch(sqrt(diag(vcov(m))), error = function(e) NA)
  list(
    polr = list(coef = ordinal$beta, errors = errors(ordinal)[names(ordinal$beta)], logLik = ordinal$logLik),
    multinom = list(coef = c(t(coef(nominal))), errors = errors(nominal), logLik = c(logLik(nominal)))
  )
}
cases <- jsonlite::fromJSON(file.path(folder, "cases.json"), simplifyDataFrame = FALSE)
jsonlite::write_json(lapply(cases, answer), file.path(folder, "answers.json"), digits = NA, na = "null")
