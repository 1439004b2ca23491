"""One posterior sample of each block, from that block's data alone (El Alaoui, section 3, step 3).

The blocks are set side by side as one model, in which nothing links them. Planar ones are drawn by
the tensor network, and all others by the multilevel solver.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from ..core.arguments import Array, require_memory
from ..core.couplings import ListedCouplings
from ..core.errors import NotConverged
from ..core.execution import checkpoint
from ..core.model import Ising
from .blocks import Blocks, BlockSamples
from .comparisons import Comparisons
from .hierarchy import signs_or_coins
from .posterior import PosteriorTask
from .posterior.multilevel import Multilevel
from .posterior.planar import Planar
from .side import BYTES_PER_PAIR
from .side_copies import SideCopies

_PAIRS_AT_ONCE = 2**21  # of side information, which take about 300 MB


def sample_blocks(
    blocks: Blocks,
    data: Comparisons,
    beta: float,
    side: SideCopies | None,
    rng: np.random.Generator,
) -> BlockSamples:
    """A posterior draw of each block, and the signs between the blocks that those give."""
    i, j, y = blocks.inner_edges(data)
    n = len(blocks.copies.block)
    if side is None:
        model = Ising(ListedCouplings(n, i, j, y))
        spins = _one_draw(PosteriorTask(model, beta, words=1, is_rough=True), rng)
    else:
        spins = np.empty(n, np.int8)
        for members in _batches(blocks.copies.block):
            copies = np.sort(np.concatenate(members))
            inside = np.isin(i, copies)
            task = _with_side(copies, members, (i[inside], j[inside], beta * y[inside]), side)
            spins[copies] = _one_draw(task, rng)
    return BlockSamples(blocks, spins, signs_or_coins(blocks.joint_overlaps(spins), rng))


def _one_draw(task: PosteriorTask, rng: np.random.Generator) -> Array:
    if Planar().cost(task.model, task.need) < math.inf:
        with suppress(NotConverged):
            return Planar().draw(task, rng).draws.state(0)
    return Multilevel().draw(task, rng).draws.state(0)


def _with_side(
    copies: Array, members: list[Array], edges: tuple[Array, Array, Array], side: SideCopies
) -> PosteriorTask:
    """The posterior of these rising ``copies``, which are the ``members`` of some blocks."""
    terms = [edges]
    for block in members:
        u, v = block[np.array(np.triu_indices(len(block), 1))]
        terms.append((u, v, side.couplings(u, v)))
        checkpoint()
    u, v, w = map(np.concatenate, zip(*terms, strict=True))
    u, v = np.searchsorted(copies, u), np.searchsorted(copies, v)
    model = Ising(ListedCouplings(len(copies), u, v, w))
    count = len(edges[0])  # the lattice's edges come first
    near = ListedCouplings(len(copies), u[:count], v[:count], np.ones(count))
    return PosteriorTask(model, beta=1.0, words=1, is_rough=True, near=near)


def _batches(block: Array) -> Iterator[list[Array]]:
    """The copies of each block, for as many blocks at a time as fit."""
    sizes = np.bincount(block)
    members = np.split(np.argsort(block, kind="stable"), sizes.cumsum()[:-1])
    pairs = float(sizes.max()) ** 2 / 2
    require_memory(2 * BYTES_PER_PAIR * pairs, "the side information of one block")
    step = max(int(_PAIRS_AT_ONCE / pairs), 1)
    return (members[start : start + step] for start in range(0, len(members), step))
