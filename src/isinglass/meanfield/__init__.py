"""Mean-field approximations. Fields ``y`` are in the papers' units, beta times h, one to a row."""

from .amp import AMP, amp_iterates, overlap_fixed_point, state_evolution
from .bp import BeliefPropagation, beliefs
from .localization import Localization
from .tap import TAP, tap_stationary_point
from .theory import tap_free_energy, tap_hessian, tap_residual

__all__ = [
    "AMP",
    "TAP",
    "BeliefPropagation",
    "Localization",
    "amp_iterates",
    "beliefs",
    "overlap_fixed_point",
    "state_evolution",
    "tap_free_energy",
    "tap_hessian",
    "tap_residual",
    "tap_stationary_point",
]
