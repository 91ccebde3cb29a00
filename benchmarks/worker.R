# One R entrant's process. race.py describes what it exchanges.

reply <- function(...) {
  cat("\n@", jsonlite::toJSON(list(...), auto_unbox = TRUE, digits = NA), "\n", sep = "")
  flush(stdout())
}

read_data <- function(folder) {
  layout <- jsonlite::read_json(file.path(folder, "layout.json"), simplifyVector = TRUE)
  values <- file(file.path(folder, "values"), "rb")
  on.exit(close(values))
  list2DF(lapply(layout$columns, function(column) {
    numbers <- readBin(values, "double", layout$rows)
    if (column$whole) numbers <- as.integer(numbers)
    if (length(column$levels)) factor(numbers, seq_along(column$levels) - 1L, column$levels) else numbers
  }))
}

digest <- function(answer) {
  numbers <- as.double(unlist(answer, use.names = FALSE))
  numbers <- sort(numbers[is.finite(numbers)])
  numbers[(seq_along(numbers) - 1) %% (length(numbers) %/% 2000 + 1) == 0]
}

measure <- function(request) {
  eval(str2expression(request$prepare), globalenv())
  if (nzchar(request$model) && !exists("m")) m <<- eval(str2lang(request$model), globalenv())
  call <- str2expression(request$call)
  figures <- numeric(request$runs)
  gc()
  reply(started = TRUE)
  for (run in seq_along(figures)) {
    start <- Sys.time()
    result <- eval(call, new.env(parent = globalenv()))
    figures[run] <- as.double(Sys.time()) - as.double(start)
  }
  reply(figure = min(figures))
  reply(answer = I(digest(if (request$check) eval(str2lang(request$answer)))))
}

d <- read_data(commandArgs(trailingOnly = TRUE))
requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  tryCatch(measure(jsonlite::fromJSON(line)), error = function(error) reply(error = conditionMessage(error)))
}
