# Simulates the inputs in this folder, and writes what limma and mclust make of them. Run here: Rscript make.R
# The files were written with R 4.2.2, limma 3.54.1, statmod 1.5.0 and mclust 6.0.0.
suppressPackageStartupMessages({library(limma); library(mclust)})
set.seed(1)
save <- function(rows, name) write.csv(rows, name, row.names = FALSE, quote = FALSE, na = "")
digits <- function(x) signif(x, 12)

# Three conditions of four cultures, each injected twice. The batches are not balanced over the conditions.
culture <- rep(1:12, each = 2)
samples <- data.frame(
  sample = sprintf("s%02d", 1:24),
  condition = rep(c("ctrl", "high", "low"), each = 8),
  batch = c("a", "a", "a", "b", "a", "b", "b", "b", "a", "a", "b", "b")[culture],
  block = sprintf("culture%02d", culture)
)
n <- 80
noise <- matrix(rnorm(n * 24), n) + matrix(rnorm(n * 12), n)[, culture]
values <- rnorm(n, 22, 2) + 0.2 * sqrt(6 / rchisq(n, 6)) * noise +
  outer(rnorm(n, 0, 0.5), samples$batch == "b") +
  outer(rnorm(n) * (1:n <= 30), c(ctrl = 0, high = 2, low = 0.7)[samples$condition])
values[runif(n * 24) < 0.15 & 1:n %% 2 == 0] <- NA
values <- round(values, 3)
dimnames(values) <- list(sprintf("P%02d_S1", 1:n), samples$sample)
save(samples, "samples.csv")
save(data.frame(feature = rownames(values), values), "sites.csv")

changes <- fits <- NULL
for (model in c("plain", "batch", "blocks")) {
  design <- model.matrix(if (model == "plain") ~condition else ~condition + batch, samples)
  block <- if (model == "blocks") samples$block
  correlation <- if (model == "blocks") duplicateCorrelation(values, design, block = block)$consensus else 0
  fit <- eBayes(lmFit(values, design, block = block, correlation = correlation))
  fits <- rbind(fits, data.frame(
    model, block_correlation = digits(correlation), prior_df = digits(fit$df.prior), prior_variance = digits(fit$s2.prior)
  ))
  for (condition in c("high", "low")) {
    top <- digits(topTable(fit, paste0("condition", condition), number = Inf, sort.by = "none"))
    changes <- rbind(changes, data.frame(
      model, feature = rownames(top), condition, log2_fc = top$logFC, t = top$t, p = top$P.Value, adj_p = top$adj.P.Val
    ))
  }
}
save(changes, "limma_changes.csv")
save(fits, "limma_fits.csv")

# Fold changes in 24 conditions, from one to three states. Two decimals give ties, and some features have gaps.
n <- 60
states <- t(sapply(1:n, function(i) sample(0:(i %% 3), 24, replace = TRUE)))
responses <- round(states * runif(n, -3, 3) + matrix(rnorm(n * 24), n) * 0.15 * (1 + states * (1:n %% 2)), 2)
responses[runif(n * 24) < 0.2 & 1:n %% 4 == 0] <- NA
colnames(responses) <- sprintf("c%02d", 1:24)
save(responses, "responses.csv")
save(do.call(rbind, lapply(1:n, function(row) {
  fit <- Mclust(responses[row, !is.na(responses[row, ])], verbose = FALSE)
  with(fit$parameters, data.frame(
    row, model = fit$modelName, bic = digits(fit$bic),
    mean = digits(mean), variance = digits(variance$sigmasq), weight = digits(pro)
  ))
})), "mclust_components.csv")
