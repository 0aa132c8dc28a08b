# Rscript jags.R FORM DRAWS SEED DATA.json prints JSON draws of the 3P CTM with the paper's priors.
# FORM "learners" samples each θ, as the paper does; "patterns" sums θ out, as ctm-stream does.
suppressMessages(library(rjags))
arguments <- commandArgs(trailingOnly = TRUE)
given <- jsonlite::fromJSON(arguments[4])

items <- "
  for (j in 1:5) {
    alpha[j] ~ dlnorm(5, 0.1) T(, 600)
    beta[j] ~ dbeta(2, 2)
    gamma[j] ~ dbeta(7, 25)
    low[j] <- ilogit(-alpha[j] * beta[j])
    scale[j] <- (1 - gamma[j]) / (ilogit(alpha[j] * (1 - beta[j])) - low[j])
  }"
learners <- "
  for (i in 1:1000) {
    theta[i] ~ dbeta(2, 2)
    for (j in 1:5) {
      y[i, j] ~ dbern(gamma[j] + scale[j] * (ilogit(alpha[j] * (theta[i] - beta[j])) - low[j]))
    }
  }"
# The 32 patterns' chances are one matrix product, of the first two items' with the other three's.
patterns <- "
  for (j in 1:5) {
    s[j, 1:K] <- 1 / (1 + pow(2.718281828459045, alpha[j] * (beta[j] - nodes)))
    p[j, 2, 1:K] <- gamma[j] + scale[j] * (s[j, ] - low[j])
    p[j, 1, 1:K] <- 1 - p[j, 2, ]
  }
  for (a in 1:2) { for (b in 1:2) {
    first[2 * a + b - 2, 1:K] <- weights * p[1, a, ] * p[2, b, ]
    for (c in 1:2) { rest[1:K, 4 * a + 2 * b + c - 6] <- p[3, a, ] * p[4, b, ] * p[5, c, ] }
  } }
  chance <- first %*% rest
  for (a in 1:4) { flat[(8 * a - 7):(8 * a)] <- chance[a, ] }
  counts ~ dmulti(flat, 1000)"

summed <- arguments[1] == "patterns"
data <- if (summed) c(given[c("nodes", "weights", "counts")], K = length(given$nodes)) else given["y"]
starts <- lapply(1:4, function(chain) {
  set.seed(10 * as.integer(arguments[3]) + chain)
  list(
    alpha = runif(5, 2, 8), beta = runif(5, 0.2, 0.6), gamma = runif(5, 0.2, 0.4),
    .RNG.name = "base::Mersenne-Twister", .RNG.seed = sample.int(1e6, 1)
  )
})
seconds <- sum(system.time({
  text <- textConnection(paste("model {", items, if (summed) patterns else learners, "}"))
  model <- jags.model(text, data, starts, n.chains = 4, n.adapt = 600, quiet = TRUE)
  draws <- coda.samples(model, c("alpha", "beta", "gamma"), as.integer(arguments[2]), progress.bar = "none")
})[c("user.self", "sys.self")])
result <- list(seconds = seconds, draws = lapply(draws, function(chain) unname(as.matrix(chain))))
cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = 8), "\n")
