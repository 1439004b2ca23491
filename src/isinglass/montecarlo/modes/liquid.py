"""Whether a liquid may be supercooled: in place of a crystal that no search has found.

Some models stay disordered, and mix well, far below the temperature at which a planted state takes
over. Least-squares problems with fewer equations than spins are of that kind. No known search finds
the state, but the relaxation shows how low it could lie. If one state at that energy would matter,
the liquid's answer cannot be vouched for.
"""

import math

import numpy as np

from ...chains.layout import LANES
from ...core import weights
from ...core.arguments import Array
from ...core.model import Ising
from .claim import Claim
from .cores import Core
from .region import Region

_ATTAINED = 1.0  # nats above the bound, within which a known state is the one that was feared
_SWEEPS = 256  # of annealing; they give a liquid's log Z to a nat or two


def may_be_supercooled(
    core: Core, bound: float, claim: Claim, known: Array, rng: np.random.Generator
) -> bool:
    """Whether a core at the energy ``bound`` would show in the answer, and none is ``known``."""
    lowest = core.model.interaction(known[:, core.sites]).min()
    if claim.beta * (lowest - bound) < _ATTAINED:
        return False
    is_whole = len(core.sites) == known.shape[1]
    log_z = claim.log_z if is_whole else _annealed_log_z(core.model, claim.beta, rng)
    liquid = weights.generous_log_mean(log_z)
    return bool(-claim.beta * bound > liquid + math.log(claim.resolution))


def _annealed_log_z(core: Ising, beta: float, rng: np.random.Generator) -> Array:
    """One estimate from each chain."""
    whole, fields = Region(core, np.arange(core.n)), np.tile(core.h, (LANES, 1))
    return whole.anneal(beta, fields, np.zeros((1, core.n)), 0, _SWEEPS, rng).log_weights
