"""The full Bayesian fit of one sitting, by the No-U-Turn sampler. Needs the `mcmc` extra."""
