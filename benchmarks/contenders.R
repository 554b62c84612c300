# R's contenders, with the output of contenders.py:  Rscript contenders.R FUNCTION DATA.csv REPEATS
arguments <- commandArgs(trailingOnly = TRUE)
package <- sub("_.*", "", arguments[1])
suppressMessages(library(package, character.only = TRUE))
frame <- read.csv(arguments[2])
variables <- grep("^x", names(frame), value = TRUE)

mlogit_probit <- function() {
  data <- dfidx(frame, idx = c("case", "alt"), choice = "choice")
  fit <- mlogit(choice ~ x0 + x1, data, probit = TRUE, R = 100, seed = 20)
  errors <- sqrt(diag(vcov(fit)))
  logLik(fit)
}

logitr_mixed <- function(correlation = FALSE) {
  tastes <- setNames(rep("n", length(variables)), variables)
  fit <- logitr(frame, "choice", "case", variables, randPars = tastes, panelID = "person",
                correlation = correlation, vcov = TRUE, predict = FALSE)
  fit$logLik
}

logitr_correlated <- function() logitr_mixed(correlation = TRUE)

if (package == "choicer") frame <- data.table::as.data.table(transform(frame, nest = alt %/% 3 + 1, alt = alt + 1))

choicer <- function(run, ...) {
  fit <- run(frame, "case", "alt", "choice", ..., keep_data = FALSE)
  errors <- sqrt(diag(vcov(fit)))
  logLik(fit)
}

choicer_logit <- function() choicer(run_mnlogit, variables)

choicer_nested <- function() choicer(run_nestlogit, variables, "nest")

# With as many draws as logitr takes by default.
choicer_mixed <- function(correlation = FALSE) {
  choicer(run_mxlogit, random_var_cols = variables, rc_mean = TRUE, person_col = "person",
          S = 500L, rc_correlation = correlation, use_asc = FALSE)
}

choicer_correlated <- function() choicer_mixed(correlation = TRUE)

seconds <- c()
for (run in seq_len(min(as.integer(arguments[3]), 3))) {
  seconds <- c(seconds, system.time(llf <- get(arguments[1])())[["elapsed"]])
}
peak <- as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))) / 1024
cat(sprintf('\n{"seconds": [%s], "llf": %f, "megabytes": %f, "version": "%s"}\n',
            paste(seconds, collapse = ", "), llf, peak, packageVersion(package)))
