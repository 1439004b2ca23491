"""Proposals of rising bond, until those of two opposite sweeps pass every check.

Importance weights show the states that a proposal draws too often or too seldom, but not those that
it never draws. So the ladder keeps a *rung* for each direction, and the two must agree: on log Z,
and on which values each spin and edge can take. Both must also give their due to rival states that
were found by other means.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..core.arguments import Array
from ..core.errors import NotConverged
from ..core.model import Ising
from ..core.solver import ROUNDING
from ..kernels.ancestral import DRAWS
from .contraction import draw_cost
from .pilot import first_bond
from .proposal import Weighted
from .rivals import Rivals
from .rung import MOST_BOND, TRIAL_GROUPS, Rung, effective_share, next_bond, rung_cost
from .sweep import required_sweeps

_CHEAP_RUNG = 1e8  # the cost up to which the second sweep takes a larger bond than the first
_TRIVIAL_RUNG = 2e7  # and up to which both climb until their weights are flat
_FLAT = 0.999  # the effective share of the draws
# Two sweeps that agree can still lose a few per cent of Z, and less the flatter their weights are.
_LOST_PER_SPREAD, _MOST_LOST = 0.3, 0.02
_UPPER_SHARE = 0.25  # of further draws, which the rung with the larger bond makes
_SIGMAS = 3.5  # by which two estimates may differ; a false alarm costs one more rung
# What is taken off a rung's log Z to make it a lower bound:
_BOUND_SIGMAS = 6.0  # if its weights are even
_BOUND_SLACK = 8.0  # if not; by Markov's inequality, that fails once in e^8 times
_RIVAL_SLACK = 2.0  # how far a proposal may understate the log of a rival's chance
_SCARCE = 0.25  # of the count that the other rung leads one to expect
_UNLIKELY = 5.0  # minus the log of the chance that any count at all is that scarce by accident
_SUM_ROUNDINGS = 50  # that an energy may gather
_ALL_GIVEN = 2**DRAWS - 1


class Ladder:
    """The rungs for one model at one beta. ``flaw`` is the check that they fail, if any.

    ``known`` holds states that may lie in modes which truncation loses.
    """

    def __init__(
        self, model: Ising, beta: float, bond: int, tol: float, known: Array | None = None
    ) -> None:
        self.model, self.beta = model, beta
        self.flaw: str | None = "nothing has been drawn"
        self._sweeps = required_sweeps(model.couplings)
        self.steps = len(self._sweeps[0].steps)
        self._first_bond, self._tol, self._known = bond, tol, known
        self._has_piloted = False
        self._by_direction: dict[int, Rung] = {}
        self._bound = -math.inf  # on log Z, from all rungs so far
        self._rivals: Rivals | None = None

    @property
    def rungs(self) -> list[Rung]:
        """By rising bond."""
        return sorted(self._by_direction.values(), key=lambda rung: rung.bond)

    @property
    def drawn(self) -> list[Weighted]:
        return [drawn for rung in self.rungs for drawn in rung.drawn]

    @property
    def size(self) -> int:
        """The number of draws."""
        return sum(drawn.log_weights.size for drawn in self.drawn)

    @property
    def log_weights(self) -> Array:
        return np.concatenate([drawn.log_weights.ravel() for drawn in self.drawn])

    @property
    def energies(self) -> Array:
        return np.concatenate([drawn.energies.ravel() for drawn in self.drawn])

    @property
    def unseen(self) -> float:
        """The share of Z that neither the draws nor the rungs' agreement can vouch for."""
        return min(1 / self.size, self._tol / 2)

    @property
    def _least_share(self) -> float:
        """The effective share of the draws, in the rung that has the lower one."""
        return min(effective_share(rung.log_weights) for rung in self.rungs)

    @property
    def truncation(self) -> float:
        """A standard error for the share of Z that both sweeps may have lost."""
        spread = math.sqrt(max(1 / self._least_share - 1, 0))
        return min(_LOST_PER_SPREAD * spread, _MOST_LOST)

    def _next_rung(self) -> tuple[int, int]:
        """Its direction and bond. The first sweep climbs alone until its weights are even."""
        rungs = self._by_direction
        if not rungs:
            return 0, self._first_bond
        if len(rungs) == 1:
            larger = next_bond(rungs[0].bond)
            if not rungs[0].is_even and larger <= MOST_BOND:
                return 0, larger
            is_cheap = rung_cost(self.steps, larger) < _CHEAP_RUNG
            return 1, larger if is_cheap and larger <= MOST_BOND else rungs[0].bond
        weaker = min(rungs, key=lambda way: (rungs[way].is_even, rungs[way].bond))
        return weaker, next_bond(rungs[weaker].bond)

    @property
    def next_bond(self) -> int:
        return self._next_rung()[1]

    def climb(self, rng: np.random.Generator) -> None:
        """Put a new rung in place of the weaker one, and check the two."""
        direction, bond = self._next_rung()
        if bond > MOST_BOND:
            raise NotConverged(f"the tensor network fails at a bond of {MOST_BOND}: {self.flaw}")
        sweep = self._sweeps[direction]
        if not self._has_piloted:
            self._has_piloted = True
            self._first_bond = first_bond(self.model, self.beta, sweep, bond, rng)
            if self._first_bond > bond:
                return  # so that other solvers see the new cost
        if direction in self._by_direction:
            self._by_direction[direction].release()
        rung = Rung(self.model, self.beta, sweep, bond)
        rung.draw(TRIAL_GROUPS, rng)
        self._by_direction[direction] = rung
        self.flaw = self._disagreement() or self._cheap_doubt() or self._lost_rival(rng)
        self._bound = max(self._bound, _lower_bound(rung))

    def extend(self, size: float, rng: np.random.Generator) -> None:
        """Make at least that many more draws, and check the rungs again."""
        for rung, groups in zip(self.rungs, _shares(size), strict=True):
            if groups:
                rung.draw(groups, rng)
        self.flaw = self._disagreement()

    def extension_cost(self, size: float) -> float:
        return extension_cost(self.steps, [rung.bond for rung in self.rungs], size)

    def release(self) -> None:
        """Free the tensors. They are contracted again if more draws are wanted."""
        for rung in self.rungs:
            rung.release()

    def _disagreement(self) -> str | None:
        rungs = self.rungs
        if not all(rung.is_even for rung in rungs):
            return f"the weights leave only {self._least_share:.0%} of the draws effective"
        if len(rungs) < 2:
            return "a second sweep has yet to confirm the first"
        (lower, lower_error), (upper, upper_error) = (rung.log_partition() for rung in rungs)
        allowed = _SIGMAS * math.hypot(lower_error, upper_error) + self.unseen
        allowed += rounding(upper)
        if abs(upper - lower) > allowed:
            return f"two sweeps differ by {abs(upper - lower):.3g} in log Z"
        if self._bound > upper + allowed:
            return f"log Z lies {self._bound - upper:.3g} below what an earlier sweep has shown"
        if _lacks_a_value(*rungs):
            return "one sweep all but never draws a value that the other does"
        return None

    def _cheap_doubt(self) -> str | None:
        """Two truncated sweeps can lose the same state, so climb while that costs little."""
        is_cheap = rung_cost(self.steps, self.next_bond) < _TRIVIAL_RUNG
        return "a larger bond costs little" if is_cheap and self._least_share < _FLAT else None

    def _lost_rival(self, rng: np.random.Generator) -> str | None:
        state = self.rungs[-1].lowest_state()
        self._rivals = self._rivals or Rivals(self.model, self.beta, state, self._known)
        words = self._rivals.words(state)
        if words is None:
            return None
        for rung in self.rungs:
            if rung.has_met_rivals:
                continue
            # A state's weight is far too large if the proposal would draw it far too seldom.
            (log_weights,) = rung.proposal.complete(words[None], _ALL_GIVEN, rng).log_weights
            log_z, _ = rung.log_partition()
            unflipped = log_weights[-1]
            if log_weights.max() > max(unflipped, log_z) + _RIVAL_SLACK:
                return "truncation has lost a large droplet that may be worth flipping"
            rung.has_met_rivals = True
        return None


def rounding(log_z: float) -> float:
    """How far the sums of whole energies can move log Z."""
    return _SUM_ROUNDINGS * ROUNDING * abs(log_z)


def _lower_bound(rung: Rung) -> float:
    value, error = rung.log_partition()
    if not rung.is_even:
        return value - _BOUND_SLACK
    return value - _BOUND_SIGMAS * (error + 1 / len(rung.log_weights))


def extension_cost(steps: float, bonds: Sequence[int], size: float) -> float:
    shares = zip(bonds, _shares(size), strict=True)
    return sum(groups * draw_cost(steps, bond) for bond, groups in shares)


def _shares(size: float) -> tuple[int, int]:
    """How many groups the lower and the upper rung draw."""
    groups = math.ceil(max(size, 0) / DRAWS)
    upper = int(_UPPER_SHARE * groups)
    return groups - upper, upper


def _lacks_a_value(first: Rung, second: Rung) -> bool:
    """Whether one rung draws a value of some spin or edge far more seldom than the other."""
    from scipy.special import rel_entr

    sizes = np.array([[len(first.log_weights)], [len(second.log_weights)]], np.int32)
    shares = (sizes / sizes.sum()).astype(np.float32)
    ups = np.stack([first.counts, second.counts])
    for counts in ups, sizes - ups:
        expected = shares * (counts[0] + counts[1]).astype(np.float32)
        is_scarce = (counts < _SCARCE * expected).any(axis=0)
        # Chernoff's bound on the binomial law by which the value's draws split between the two.
        surprise = rel_entr(counts[:, is_scarce], expected[:, is_scarce]).sum(axis=0)
        if surprise.max(initial=0) > _UNLIKELY + math.log(ups.shape[1]):
            return True
    return False
