"""Our learned priors, which are fitted to a VAE's codes while the VAE trains."""
