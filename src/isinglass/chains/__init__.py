"""Many Markov chains on one model: the one owner of spin layout, kernels and random streams."""

from .chains import Chains, least_chains, sweep_cost

__all__ = ["Chains", "least_chains", "sweep_cost"]
