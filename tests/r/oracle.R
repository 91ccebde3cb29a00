# What every recording script shares. Scripts run from the top of the repository: source("tests/r/oracle.R").

options(contrasts = c("contr.treatment", "contr.treatment"), warn = 1)

# stats::glm, refitted from its own estimates until they stop moving. One fit ends on a small change in
# deviance, and takes its standard errors from the weights of the iteration before.
glm <- function(...) {
  call <- match.call(stats::glm, sys.call(), envir = parent.frame())
  call[[1]] <- quote(stats::glm)
  # The tolerance for rank follows epsilon, so epsilon stays at its default.
  if (is.null(call$control)) call$control <- list(maxit = 200)
  fit <- eval(call, parent.frame())
  again <- call
  again$mustart <- again$etastart <- NULL
  for (attempt in 1:200) {
    before <- fit$linear.predictors
    again$start <- estimates_or_zero(fit)
    fit <- suppressWarnings(eval(again, parent.frame()))
    if (has_settled(before, fit$linear.predictors)) break
  }
  fit$call <- call
  fit$call[[1]] <- quote(glm)  # so that update() and step() settle too
  fit
}

estimates_or_zero <- function(fit) unname(ifelse(is.na(fit$coefficients), 0, fit$coefficients))

has_settled <- function(before, after) max(abs(after - before)) <= 1e-13 * max(abs(after))

# The same for stats::glm.fit, on the outcome, weights and family of `fit`.
settled_fit <- function(fit, x, offset = fit$offset, etastart = fit$linear.predictors, start = NULL) {
  for (attempt in 1:200) {
    refit <- suppressWarnings(glm.fit(x, fit$y, fit$prior.weights, start = start, etastart = etastart,
                                      offset = offset, family = fit$family, control = list(maxit = 200)))
    if (ncol(x) == 0 || has_settled(etastart, refit$linear.predictors)) break
    etastart <- refit$linear.predictors
    start <- estimates_or_zero(refit)
  }
  refit
}

# Profile-likelihood limits as roots of the deviance, where stats::confint interpolates a grid.
# An aliased coefficient has NA limits; a limit that the deviance never reaches is infinite.
profile_limits <- function(fit, parm = names(coef(fit)), level = 0.95) {
  estimates <- na.omit(coef(fit))
  x <- model.matrix(fit)[, names(estimates), drop = FALSE]
  offset <- if (is.null(fit$offset)) 0 else fit$offset
  errors <- sqrt(diag(vcov(fit, complete = FALSE)))
  target <- qnorm((1 + level) / 2)
  dispersion <- summary(fit)$dispersion
  limit <- function(name, side) {
    if (!name %in% names(estimates)) return(NA_real_)
    excess <- function(distance) {
      held <- offset + (estimates[[name]] + side * distance) * x[, name]
      rise <- settled_fit(fit, x[, colnames(x) != name, drop = FALSE], held)$deviance - fit$deviance
      sqrt(max(rise, 0) / dispersion) - target
    }
    near <- 0
    far <- errors[[name]]
    while (excess(far) < 0) {
      if (far > 1e3 * errors[[name]]) return(side * Inf)
      near <- far
      far <- 1.5 * far
    }
    estimates[[name]] + side * uniroot(excess, c(near, far), tol = 1e-11 * far)$root
  }
  if (is.numeric(parm)) parm <- names(coef(fit))[parm]
  limits <- cbind(sapply(parm, limit, side = -1), sapply(parm, limit, side = 1))
  dimnames(limits) <- list(parm, paste(format(50 * (1 + c(-level, level)), trim = TRUE), "%"))
  limits
}

# JSON as Python reads it. A list, data frame or vector with names is an object, a matrix is a list of rows,
# and one unnamed value is a scalar unless it is wrapped in I(). NA is NaN among numbers and null elsewhere.
as_json <- function(value) {
  if (is.null(value)) return("null")
  if (is.matrix(value)) value <- lapply(seq_len(nrow(value)), function(row) I(unname(value[row, ])))
  if (is.data.frame(value)) value <- lapply(value, function(column) I(unname(column)))
  quoted <- function(text) vapply(text, jsonlite::toJSON, "", auto_unbox = TRUE, na = "null")
  items <- if (is.list(value)) {
    vapply(value, as_json, "")
  } else if (is.numeric(value)) {
    numbers <- as.double(value)
    short <- sprintf("%.15g", numbers)
    exact <- ifelse(suppressWarnings(as.double(short)) == numbers, short, sprintf("%.17g", numbers))
    ifelse(is.na(numbers), "NaN", sub("Inf", "Infinity", exact))
  } else {
    quoted(if (is.logical(value)) as.vector(value) else as.character(value))
  }
  if (!is.null(names(value))) {
    stopifnot("names must be unique; use unname()" = !anyDuplicated(names(value)))
    return(paste0("{", paste(quoted(names(value)), items, sep = ": ", collapse = ", "), "}"))
  }
  if (length(value) == 1 && !is.list(value) && !inherits(value, "AsIs")) return(unname(items))
  paste0("[", paste(items, collapse = ", "), "]")
}

# Write a list to tests/r/recorded/NAME.json, one entry a line.
record <- function(name, values, folder = "tests/r/recorded") {
  entries <- vapply(seq_along(values), function(i) sub("^.(.*).$", "\\1", as_json(values[i])), "")
  brackets <- if (is.null(names(values))) c("[", "]") else c("{", "}")
  lines <- c(brackets[1], paste(entries, collapse = ",\n"), brackets[2])
  writeLines(enc2utf8(lines), file.path(folder, paste0(name, ".json")), useBytes = TRUE)
}
