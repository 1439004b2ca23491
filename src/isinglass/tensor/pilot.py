"""The least bond that is worth trying on a large model, judged on a patch of it.

The variance of the log weights is a sum over places, so a patch predicts that of the whole. The sum
is ruled by its rare worst places, which a patch tends to lack, so the prediction errs low.
"""

import math

import numpy as np

from ..core.errors import NotConverged
from ..core.model import Ising
from ..kernels.frontier import SUM
from .proposal import Proposal
from .rung import LEAST_EFFECTIVE, MOST_BOND
from .sweep import Sweep, required_sweeps

_LEAST_SPINS = 2**15  # below which the low rungs cost little more than the pilot does
_PATCH_SHARE = 1 / 32  # of the spins, which is a thousand or more
_MARGIN = 3  # in the variance, since a rung that fails costs as much as one that passes
_FINENESS = 8  # the bond grows by about a quarter at a time, since the patch is cheap


def first_bond(model: Ising, beta: float, sweep: Sweep, bond: int, rng: np.random.Generator) -> int:
    """``bond``, or a larger one if the patch shows that it would fail."""
    if model.n < _LEAST_SPINS:
        return bond
    summed = sweep.steps["middle"][sweep.steps["kind"] == SUM]
    patch = model.part(np.sort(summed[-int(_PATCH_SHARE * model.n) :]))  # on a lattice, a corner
    own_sweep = required_sweeps(patch.couplings)[0]
    allowed = -math.log(LEAST_EFFECTIVE) * _PATCH_SHARE / _MARGIN
    while bond <= MOST_BOND:
        if Proposal(patch, beta, own_sweep, bond).draw(1, rng).log_weights.var() <= allowed:
            return bond
        bond += 2 * max(bond // _FINENESS, 1)
    raise NotConverged(f"the tensor network fails at a bond of {MOST_BOND}, even on a patch")
