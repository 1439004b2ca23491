"""Monte Carlo methods, each written once against `Chains`."""
