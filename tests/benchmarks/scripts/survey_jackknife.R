# Raking with jackknife errors in R's survey. Arguments: the table, and the count of each margin's levels.
suppressPackageStartupMessages(library(survey))
paths <- commandArgs(trailingOnly = TRUE)
sample <- read.csv(paths[1], stringsAsFactors = TRUE)
counts <- read.csv(paths[2])
formula <- reformulate(unique(counts$variable))
population <- c(sum(counts$count[counts$variable == counts$variable[1]]), counts$count)
names(population) <- c("(Intercept)", paste0(counts$variable, counts$level))
population <- population[colnames(model.matrix(formula, sample))]
design <- as.svrepdesign(svydesign(~psu, weights = ~base, data = sample), type = "JK1", mse = TRUE)
raked <- calibrate(design, formula, population, calfun = "raking", epsilon = 1e-10, compress = FALSE)
means <- svyby(~spend, ~region, raked, svymean)
write.csv(data.frame(name = paste0("spend[", means$region, "]"), value = coef(means), se = SE(means)), "means.csv")
