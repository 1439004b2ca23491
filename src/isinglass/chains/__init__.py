"""Many Markov chains on one model: the one owner of spin layout, kernels and random streams."""

from .chains import Chains, sweep_cost

__all__ = ["Chains", "sweep_cost"]
