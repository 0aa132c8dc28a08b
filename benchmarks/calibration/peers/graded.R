# Rscript graded.R MARKS.csv NODES prints mirt's slopes and steps as JSON.
suppressMessages(library(mirt))
arguments <- commandArgs(trailingOnly = TRUE)
marks <- read.csv(arguments[1], colClasses = "integer")
fit <- mirt(marks, 1, "graded", quadpts = as.integer(arguments[2]), verbose = FALSE)
values <- unname(coef(fit, IRTpars = TRUE, simplify = TRUE)$items)
cat(jsonlite::toJSON(list(values = values), digits = NA), "\n")
