# R's contender, with the output of contenders.py:  Rscript mlogit_probit.R DATA.csv REPEATS
suppressMessages(library(mlogit))
arguments <- commandArgs(trailingOnly = TRUE)
frame <- read.csv(arguments[1])
seconds <- c()
for (run in seq_len(min(as.integer(arguments[2]), 3))) {
  seconds <- c(seconds, system.time({
    data <- dfidx(frame, idx = c("case", "alt"), choice = "choice")
    fit <- mlogit(choice ~ x0 + x1, data, probit = TRUE, R = 100, seed = 20)
    errors <- sqrt(diag(vcov(fit)))
  })[["elapsed"]])
}
peak <- as.numeric(gsub("\\D", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))) / 1024
cat(sprintf('{"seconds": [%s], "llf": %f, "megabytes": %f, "version": "%s"}\n',
            paste(seconds, collapse = ", "), logLik(fit), peak, packageVersion("mlogit")))
