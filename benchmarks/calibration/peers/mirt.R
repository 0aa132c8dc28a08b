# Rscript mirt.R MODEL SCORES.csv prints a JSON fit for each setup.
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
scores <- read.csv(arguments[2])
invisible(mirt(expand.table(LSAT6), 1, verbose = FALSE)) # The first call is not timed.
for (nodes in c(31, 61)) {
  began <- list(setup = paste("nodes", nodes), began = sum(proc.time()[-3], na.rm = TRUE))
  cat(jsonlite::toJSON(began, auto_unbox = TRUE), "\n")
  flush(stdout())
  seconds <- sum(system.time(
    fit <- mirt(scores, 1, toupper(arguments[1]), quadpts = nodes, verbose = FALSE)
  )[c("user.self", "sys.self")])
  values <- unname(coef(fit, IRTpars = TRUE, simplify = TRUE)$items[, 1:4])
  result <- list(setup = began$setup, seconds = seconds, values = values)
  cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = NA), "\n")
}
