# R's answers to the cases that formulas.py writes: Rscript tests/r/formulas.R CASES.json ANSWERS.json
library(splines)
options(contrasts = c("contr.treatment", "contr.treatment"))

paths <- commandArgs(trailingOnly = TRUE)
cases <- jsonlite::fromJSON(paths[1], simplifyDataFrame = FALSE)
data <- data.frame(cases$data, check.names = FALSE)
for (name in names(cases$levels)) data[[name]] <- factor(data[[name]], cases$levels[[name]])

text <- function(x) paste(trimws(deparse(x, width.cutoff = 500, control = NULL)), collapse = " ")

describe_terms <- function(case) {
  formula <- as.formula(case$formula)
  expanded <- terms(formula, data = data)
  list(
    printed = text(formula),
    labels = I(attr(expanded, "term.labels")),
    intercept = attr(expanded, "intercept") == 1,
    updated = if (!is.null(case$change)) text(update(formula(expanded), as.formula(case$change)))
  )
}

# A column's sum under irregular weights changes if any value, or the order of the rows, does.
describe_matrix <- function(case) {
  frame <- model.frame(as.formula(case$formula), data, drop.unused.levels = TRUE)
  x <- model.matrix(terms(frame), frame, contrasts.arg = if (length(case$contrasts)) case$contrasts)
  list(columns = I(colnames(x)), rows = nrow(x), checksums = I(unname(colSums(x * (2 + sin(seq_len(nrow(x))))))))
}

answer <- function(case) tryCatch(
  suppressWarnings(c(describe_terms(case), describe_matrix(case))),
  error = function(e) list(error = conditionMessage(e))
)
jsonlite::write_json(lapply(cases$cases, answer), paths[2], auto_unbox = TRUE, digits = 12)
