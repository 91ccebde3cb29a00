# What mice gives over many imputations, which rglm's must come near, and mitml's pooled chi-squared test.
source("tests/r/oracle.R")
suppressMessages(library(mice))
set.seed(19)

n <- 400
z <- round(rnorm(n), 2)
x <- round(exp(0.3 * z + rnorm(n, sd = 0.5)), 2)
smoke <- rbinom(n, 1, plogis(z - 0.3))
grade <- cut(z + rlogis(n), c(-Inf, -0.7, 0.7, Inf), c("low", "mid", "high"), ordered_result = TRUE)
region <- factor(c("a", "b", "c")[max.col(outer(z, c(0, 0.7, -0.7)) - log(-log(runif(3 * n))))])
y <- rbinom(n, 1, plogis(-1.8 + 0.7 * x + 0.6 * smoke + 0.5 * (grade == "high") + 0.6 * (region == "b")))
d <- data.frame(y, z, x, smoke = factor(smoke), grade, region)
for (name in c("x", "smoke", "grade", "region")) d[runif(n) < plogis(-1.7 + y + 0.5 * z), name] <- NA

imputed <- mice(d, m = 300, printFlag = FALSE)
pooled <- summary(pool(with(imputed, stats::glm(y ~ z + x + smoke + grade + region, binomial))))
squares <- c(3.1, 7.4, 5.2, 9.8, 4.4)
record("imputation", list(
  data = lapply(d, function(column) if (is.factor(column)) as.character(column) else column),
  term = as.character(pooled$term), estimate = pooled$estimate, std_error = pooled$std.error,
  squares = squares,
  d2 = sapply(1:3, function(k) with(mitml:::.D2(squares, k), pf(F, k, v, lower.tail = FALSE)))
))
