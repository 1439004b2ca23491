"""The algorithm of El Alaoui's "Efficient Z2 synchronization on Z^d", all six steps.

Its Theorem 1.2 holds for blocks that are large enough, and how large that is depends on the noise.
The data show it: once the blocks are well past the correlation length, the overlaps on all joints
come close to one value (Theorem 4.3), and none is so small that its sign is in doubt.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, count, real, spin_array
from ..core.errors import InputError
from ..core.solver import Solver
from .block_samples import sample_blocks
from .blocks import NO_JOINT, SCALE_STEP, Blocks
from .comparisons import Comparisons
from .hierarchy import synchronize_blocks
from .problem import Problem
from .recovery import simple_rates
from .result import Synchronization
from .side import SideInformation
from .side_copies import SideCopies

_FIRST_SCALE = 12  # below it, a joint has too few sites to measure an overlap
_SCALE_GROWTH = 1.3, 2.0  # bounds; the variation falls no faster than one over the scale
_LARGEST_WITH_SIDE = 24**2  # sites in a tile; its pairs then take about 100 MB
_MOST_VARIATION = 0.1  # of the joints' overlaps, as a standard deviation over the mean of |W|
_TRIAL_JOINTS = 100  # that are enough to measure it


@dataclass(frozen=True)
class Multiscale(Solver):
    """Sample each block's posterior, compare neighbours on their joints, and climb a hierarchy.

    Parameters
    ----------
    block
        The side of a tile, a multiple of 6. By default it is chosen from the data.
    kappa
        Level k groups ``2 kappa (k + 1)² + 1`` blocks along each axis.
    t
        The share of the side information that looks at a whole block, rather than at its parts.
    vote
        Whether blocks near an incoherent quartet follow their neighbours. In the paper they get +1.

    Examples
    --------
    >>> data, truth = ig.sync.planted((96, 96), 0.02, rng=0)
    >>> found = ig.synchronize(data, method=Multiscale(block=24), rng=0)
    >>> found.diagnostics["blocks"], ig.sync.score(found.signs, truth) > 0.95
    ((4, 4), True)
    """

    block: int | None = None
    kappa: int = 1
    t: float = 0.5
    vote: bool = True
    name: ClassVar[str] = "multiscale"

    def __post_init__(self) -> None:
        count(self.kappa, "kappa")
        is_uneven = self.block is not None and count(self.block, "block") % SCALE_STEP
        if is_uneven or not 0 <= real(self.t, "t") <= 1:
            raise InputError(
                f"block must be a multiple of 6, and t from 0 to 1, not {self.block} and {self.t}"
            )

    def synchronize(
        self, problem: Problem, p: float | None, rng: np.random.Generator
    ) -> Synchronization:
        data = problem.data
        if data.shape is None:
            raise InputError("multiscale needs a lattice, from from_lattice; use method='auto'")
        if problem.pinned.any() or problem.h.any():
            raise InputError("multiscale cannot use known signs or priors; use method='auto'")
        rates = simple_rates(data, p, rng)
        beta = data.beta(rates.p)
        blocks = Blocks(data.shape, self._scale(data, beta, rng))
        side = SideCopies(blocks, data.side, self.t, rng) if data.side else None
        samples = sample_blocks(blocks, data, beta, side, rng)
        kappa = int(self.kappa)
        signs, levels = synchronize_blocks(blocks.grid, samples.between, kappa, self.vote, rng)
        notes = {
            "block": blocks.scale,
            "blocks": blocks.grid,
            "quartets": [level.quartets for level in levels],
            "incoherent_quartets": [level.incoherent for level in levels],
            "block_eta": float(side.eta) if side else 0.0,
        }
        estimate = (signs[blocks.copies.block] * samples.spins)[: data.n]
        return Synchronization.of(
            problem, estimate, rates, method=self.name, diagnostics=notes, blocks=samples
        )

    def _scale(self, data: Comparisons, beta: float, rng: np.random.Generator) -> int:
        if self.block:
            return int(self.block)
        return _scale_with_side(data.side) if data.side else _chosen_scale(data, beta, rng)


def _scale_with_side(side: SideInformation) -> int:
    """The paper's blocks span half the reach, and their pairs must fit in memory."""
    largest = min(side.reach / 2, _LARGEST_WITH_SIDE ** (1 / max(len(side.shape), 2)))
    return SCALE_STEP * max(int(largest / SCALE_STEP), 1)


def _chosen_scale(data: Comparisons, beta: float, rng: np.random.Generator) -> int:
    """The least scale at which the overlaps on the joints agree, in a corner of the lattice.

    It is at most half the lattice's side, so that there are blocks to synchronize.
    """
    shape, scale = data.shape or (), _FIRST_SCALE
    largest = max(max(shape) // (2 * SCALE_STEP) * SCALE_STEP, scale)
    tiles = round((_TRIAL_JOINTS / len(shape)) ** (1 / len(shape)))
    while scale < largest:
        corner = _corner(data, scale * tiles)
        samples = sample_blocks(Blocks(corner.shape or (), scale), corner, beta, None, rng)
        overlaps = np.abs(samples.blocks.joint_overlaps(samples.spins))
        if overlaps.std() <= _MOST_VARIATION * overlaps.mean():
            return scale
        excess = overlaps.std() / (_MOST_VARIATION * overlaps.mean())
        scale = SCALE_STEP * round(scale * np.clip(excess, *_SCALE_GROWTH) / SCALE_STEP)
    return largest


def _corner(data: Comparisons, side: int) -> Comparisons:
    """The comparisons within a cube of this side, at the lattice's origin."""
    shape = [min(side, whole) for whole in data.shape or ()]
    ys = []
    for axis, y in enumerate(data.axes()):
        own = y[tuple(slice(length - (k == axis)) for k, length in enumerate(shape))]
        ys.append(np.where(own == 0, np.nan, own))
    return Comparisons.from_lattice(ys)


class Renormalized(NamedTuple):
    """How well the blocks of a multiscale run did (the paper's equations 4.2 to 4.4).

    Attributes
    ----------
    p
        p′, the share of the joints that give the wrong sign between their blocks.
    block, core
        M: the overlap of each block's sample with the truth, and that of its core.
    joint, links
        W: the overlap of the two samples on each joint; and the joint's two blocks.

    Examples
    --------
    >>> data, truth = ig.sync.planted((48, 48), 0.01, rng=0)
    >>> found = ig.synchronize(data, method=Multiscale(block=24), rng=0)
    >>> len(renormalized(found, truth).joint)
    4
    """

    p: float
    block: Array
    core: Array
    joint: Array
    links: tuple[Array, Array]


def renormalized(result: Synchronization, truth: ArrayLike) -> Renormalized:
    """Compare the blocks of a `Multiscale` result with the hidden signs.

    Parameters
    ----------
    result : Synchronization
    truth : array
        The hidden signs.

    Returns
    -------
    Renormalized

    Raises
    ------
    InputError
        If the result comes from another method, or the truth does not fit it.

    Examples
    --------
    >>> data, truth = ig.sync.planted((48, 48), 0.01, rng=0)
    >>> renormalized(ig.synchronize(data, method=Multiscale(block=24), rng=0), truth).p
    0.0
    """
    if result._blocks is None:
        raise InputError("this needs a result of method='multiscale'")
    blocks, spins, between = result._blocks
    site, block, joint = blocks.copies
    first, second = blocks.links
    products = spins * spin_array(np.ravel(truth), blocks.n, "truth")[site]
    in_core = joint == NO_JOINT
    whole = np.bincount(block, products) / np.bincount(block)
    core = np.bincount(block, products * in_core) / np.bincount(block, in_core)
    wrong = (1 - between * np.sign(whole[first] * whole[second])) / 2  # a tie is half wrong
    noise = float(wrong.sum() / max(len(wrong), 1))
    return Renormalized(noise, whole, core, blocks.joint_overlaps(spins), blocks.links)
