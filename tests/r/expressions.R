# Records the model matrix of each expression, on the fit's rows and, where it can be, on new rows.
library(splines)
d <- data.frame(
  x = c(23.5, 61, 35.25, 48, 79, 52.5, 40, 66.75, 29, 57, 44.5, 71),
  z = c(0.15, 0.25, 0.35, NA, 2.5, 1.45, 0, 3.5, 2.675, NA, 0.5, 1),
  packs = c(0, 0, 0, 0, 0, 0, 5, 12, 20, 31, 44, 60),
  k = c(1, 2, 5, 1, 2, 5, 3, 3, 1, 2, 5, 3),
  g = c("b", "a", "c", "a", NA, "b", "c", "a", "b", "c", "a", "b")
)
new <- data.frame(x = c(5, 50, 95), packs = c(0, 3, 80), k = c(5, 5, 2))
frozen <- c(
  "poly(x, 3)", "poly(x, degree = 1)", "poly(x, 2, raw = TRUE)", "ns(x, 1)", "ns(x, df = 4)", "ns(packs, 3)",
  "ns(x, 3, intercept = TRUE)", "ns(x, df = 3, Boundary.knots = c(30, 70))", "bs(x)", "bs(packs, df = 5)",
  "bs(x, degree = 1, knots = c(40, 60))", "scale(x)", "scale(x, center = FALSE)", "scale(x, center = 50, scale = 10)", "factor(k)",
  "poly(x, packs, degree = 2)", "poly(x, packs, k, degree = 2, raw = TRUE)"
)
others <- c(
  "round(z, 1)", "round(z, 2)", "round(z)", "round(x, -1)", "I(-x%%7)", "I(-x%/%7)", "log(x, 2)",
  "I(z > 1 | x > 50)", "I(z > 1 & x > 50)", "I(!(z > 1))", "I(z %in% c(0, NA))", "I(g %in% c('a', 'q'))",
  "I(g != 'a')", "is.na(g)", "pmin(z, 1)", "pmax(z, 1, na.rm = TRUE)", "ifelse(z > 1, x, -1)",
  "ifelse(k > 2, 'Big', g)", "ifelse(packs > 0, log(packs), 0)", "as.integer(-x)", "as.numeric(factor(k))",
  "cut(x, 4)", "cut(x, c(-Inf, 40, Inf))", "cut(x, quantile(x), include.lowest = TRUE, right = FALSE)",
  "cut(x * 100, c(0, 4001, 4002, 9000), labels = FALSE)", "cut(x * 100, c(0, 4501, 5002, Inf))",
  "cut(x, seq(20, 80, length.out = 4), c('p', 'q', 'p'))", "factor(g, exclude = NULL)", "factor(k, exclude = 3)",
  "factor(k, labels = 'L')", "factor(k, c(5, 3, 2, 1))", "relevel(factor(g), 3)", "I(ordered(k) >= 3)",
  "interaction(k > 2, g, sep = ' ', drop = TRUE)", "cbind(x, root = sqrt(x))", "I(x - median(z, na.rm = TRUE))",
  "I((x - min(x))/(max(x, 100) - mean(x))/sd(x))",
  sprintf("I(x - quantile(x, %s, type = %d))", rep(c(0.01, 0.25, 0.375, 0.6, 1), each = 8), c(1:6, 8:9))
)
matrix_of <- function(terms, data, levels = NULL) {
  model.matrix(terms, model.frame(terms, data, na.action = na.pass, xlev = levels))[, -1, drop = FALSE]
}
record <- function(text) suppressWarnings({
  frame <- model.frame(reformulate(text), d)
  columns <- model.matrix(terms(frame), frame)[, -1, drop = FALSE]
  found <- list(text = text, names = I(colnames(columns)), rows = as.integer(rownames(frame)) - 1, fit = unname(columns))
  if (text %in% frozen) found$new <- unname(matrix_of(terms(frame), new, .getXlevels(terms(frame), frame)))
  found
})
jsonlite::write_json(
  list(data = as.list(d), new = as.list(new), cases = lapply(c(frozen, others), record)),
  "tests/r/recorded/expressions.json", auto_unbox = TRUE, digits = 12, na = "null"
)
