# Raking with jackknife errors in R's survey. Arguments: the table, the count of each level, and `rake` or `calibrate`.
suppressPackageStartupMessages(library(survey))
arguments <- commandArgs(trailingOnly = TRUE)
sample <- read.csv(arguments[1], stringsAsFactors = TRUE)
counts <- read.csv(arguments[2])
variables <- unique(counts$variable)
design <- as.svrepdesign(svydesign(~psu, weights = ~base, data = sample), type = "JK1", mse = TRUE)
if (arguments[3] == "rake") {
  margins <- lapply(variables, function(own) setNames(counts[counts$variable == own, -1], c(own, "Freq")))
  raked <- rake(design, lapply(variables, reformulate), margins, list(maxit = 100, epsilon = 1e-7), compress = FALSE)
} else {
  formula <- reformulate(variables)
  totals <- c(sum(counts$count[counts$variable == variables[1]]), counts$count)
  names(totals) <- c("(Intercept)", paste0(counts$variable, counts$level))
  raked <- calibrate(design, formula, totals[colnames(model.matrix(formula, sample))], calfun = "raking", compress = FALSE)
}
means <- svyby(~spend, ~region, raked, svymean)
write.csv(data.frame(name = paste0("spend[", means$region, "]"), value = coef(means), se = SE(means)), "means.csv")
