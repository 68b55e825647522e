# Makes the made-up tables in this folder, and what mgcv, opera and viking give on them.
#
#     Rscript make.R OPERA_SOURCES VIKING_SOURCES
#
# The arguments are folders of each package's R files: the rules are called directly, so neither
# package has to be installed. The committed results come from mgcv 1.9-4; from MLpol, BOA and ewa
# of github.com/Dralliag/opera, in the forms that give the results of its release 1.2.0; and from
# kalman_filtering of github.com/cran/viking.

library(mgcv)
for (file in list.files(commandArgs(TRUE), "\\.R$", full.names = TRUE)) source(file)
set.seed(1)
save <- function(table, name) write.csv(table, paste0(name, ".csv"), row.names = FALSE, na = "")

rows <- 60
y <- round(60 + 5 * sin(1:rows / 4) + rnorm(rows), 2)
experts <- round(y + outer(rep(1, rows), c(-1, 0.5, 2, -3)) + matrix(rnorm(4 * rows), rows), 2)
colnames(experts) <- c("a", "b", "c", "d")
gappy <- experts
gappy[, -1][runif(3 * rows) < 0.2] <- NA
save(data.frame(y, experts), "experts")
save(data.frame(y, gappy), "experts_missing")

awake <- matrix(1, rows, 4)
fits <- list(
  mlpoly = MLpol(y, experts, awake),
  mlpoly_plain = MLpol(y, experts, awake, loss.gradient = FALSE),
  mlpoly_missing = MLpol(y, gappy, awake),
  mlpoly_pinball = MLpol(y, experts, awake, list(name = "pinball", tau = 0.9)),
  boa = BOA(y, experts, awake, w0 = rep(1 / 4, 4)),
  boa_plain = BOA(y, experts, awake, loss.gradient = FALSE, w0 = rep(1 / 4, 4)),
  ewa = ewa(y, experts, 0.05, awake),
  ewa_plain = ewa(y, experts, 0.05, awake, loss.gradient = FALSE)
)
tables <- lapply(names(fits), function(run) {
  data.frame(run, forecast = signif(fits[[run]]$prediction, 12), signif(fits[[run]]$weights, 12))
})
save(do.call(rbind, tables), "opera")

inputs <- cbind((experts[, 1:3] - 60) / 10, 1)
filtered <- kalman_filtering(inputs, y, c(0, 10, 0, 60), diag(4), 0.01 * diag(4))
save(data.frame(forecast = rowSums(inputs * filtered$theta_arr)), "viking")

days <- 1:400
table <- data.frame(dow = days %% 7, toy = round(runif(400), 3), lag = round(rnorm(400), 2))
table$temp <- round(12 - 8 * cos(2 * pi * table$toy) + 3 * rnorm(400), 2)
table$slow <- round(0.6 * table$temp + 5 + 2 * rnorm(400), 2)
table$y <- with(table, round(
  60 - 4 * (dow > 4) + lag + 2 * sin(4 * pi * toy) + 0.04 * (temp - 16)^2 +
    3 * tanh((12 - slow) / 3) + rnorm(400), 2
))
smooths <- c(
  cubic = "s(toy, bs='cc', k=12) + s(temp, bs='cr', k=10) + s(slow, bs='cr', k=10)",
  pspline = "s(toy, bs='cp', k=12) + s(temp, bs='ps') + s(slow, bs='ps')",
  tensor = "s(toy, bs='cc', k=12) + te(temp, slow, k=c(5, 5))"
)
edf <- c()
for (name in names(smooths)) {
  formula <- as.formula(paste("y ~ factor(dow) + lag +", smooths[name]))
  fit <- gam(formula, data = table[1:350, ], method = "REML", knots = list(toy = c(0, 1)))
  table[[name]] <- round(predict(fit, table), 5)
  edf[name] <- sum(fit$edf)
}
save(table, "mgcv")
save(data.frame(name = names(smooths), smooths, edf = round(edf, 4)), "mgcv_fits")
