# Times R's IMIFA on the olive oils. Prints seconds of wall time and of CPU time, then the labels.
arguments <- commandArgs(trailingOnly = TRUE)
acids <- read.csv(arguments[1])[, -(1:2)]
suppressPackageStartupMessages(library(IMIFA))
set.seed(1)
took <- system.time(
  draws <- mcmc_IMIFA(acids, method = "IMIFA", n.iters = as.integer(arguments[2]), verbose = FALSE)
)
results <- suppressWarnings(get_IMIFA_results(draws, error.metrics = FALSE))
cat("\nseconds", took[["elapsed"]], took[["user.self"]] + took[["sys.self"]], "\n")
cat("labels", as.integer(results$Clust$MAP), "\n")
