"""The lattice paper's interlocking blocks, and one posterior sample of each (its steps 1 to 4)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..core.arguments import Array, require_memory
from ..core.execution import checkpoint
from ..core.grids import grid_edges
from ..core.model import Ising
from . import posterior
from .comparisons import Comparisons
from .side import SideInformation, pair_noise

_PAIRS = 2**21  # of side information that are sampled together


@dataclass(frozen=True)
class Blocks:
    """Tiles of side ``scale``, and a joint of a third of that across each face between two.

    A block is a tile with its joints, so a site in a joint lies in two blocks. Each such place of a
    site in a block is a *copy*: copies 0 to n - 1 are the sites in their own tiles, and the rest
    are the joints' sites in the neighbouring block.
    """

    shape: tuple[int, ...]
    scale: int

    @cached_property
    def cuts(self) -> list[Array]:
        """Tile boundaries on each axis; a remainder under half a tile joins the last one."""
        counts = [max(1, (2 * side + self.scale) // (2 * self.scale)) for side in self.shape]
        return [
            np.append(np.arange(count) * self.scale, side)
            for count, side in zip(counts, self.shape, strict=True)
        ]

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(len(cuts) - 1 for cuts in self.cuts)

    @cached_property
    def links(self) -> tuple[Array, Array]:
        """The two blocks of each joint."""
        return grid_edges(self.grid, periodic=False)

    @cached_property
    def copies(self) -> tuple[Array, Array, Array]:
        """Each copy's site, its block, and its joint or -1."""
        sites = np.arange(np.prod(self.shape)).reshape(self.shape)
        tiles = np.ix_(*(np.arange(len(cuts) - 1).repeat(np.diff(cuts)) for cuts in self.cuts))
        tile = np.ravel_multi_index(tiles, self.grid).ravel()
        joint = np.full(sites.size, -1)
        half = self.scale // 6
        for link, (a, b) in enumerate(zip(*self.links, strict=True)):
            corners = zip(
                self.cuts,
                np.unravel_index(a, self.grid),
                np.unravel_index(b, self.grid),
                strict=True,
            )
            centres = [
                cuts[k + 1] if k != m else (cuts[k] + cuts[k + 1]) // 2 for cuts, k, m in corners
            ]
            joint[
                sites[tuple(slice(max(centre - half, 0), centre + half) for centre in centres)]
            ] = link
        shared = np.flatnonzero(joint >= 0)
        other = self.links[0][joint[shared]] + self.links[1][joint[shared]] - tile[shared]
        return np.append(sites, shared), np.append(tile, other), np.append(joint, joint[shared])

    @property
    def n(self) -> int:
        return int(np.prod(self.shape))

    def inner_edges(self, data: Comparisons) -> tuple[Array, Array, Array]:
        """The comparisons between copies in one block."""
        (site, block, _), parts = self.copies, []
        second = np.arange(self.n)
        second[site[self.n :]] = np.arange(self.n, len(site))
        for shift_i in range(2):
            for shift_j in range(2):
                i, j = second[data.i] if shift_i else data.i, second[data.j] if shift_j else data.j
                kept = (
                    (block[i] == block[j])
                    & ((i >= self.n) == shift_i)
                    & ((j >= self.n) == shift_j)
                    & (i != j)
                )
                parts.append((i[kept], j[kept], data.y[kept]))
        i, j, y = map(np.concatenate, zip(*parts, strict=True))
        return i, j, y

    def joint_overlaps(self, spins: Array) -> Array:
        """W: for each joint, the mean product of its two blocks' samples."""
        site, _, joint = (column[self.n :] for column in self.copies)
        count = len(self.links[0])
        return np.bincount(joint, spins[site] * spins[self.n :], count) / np.bincount(
            joint, minlength=count
        )


class SideSplit:
    """Independent copies of the side information for the blocks (step 2).

    For each of its neighbours a block looks at all its pairs with weight t, and with weight
    1 - t at those within their joint and those outside it. Those looks merge into one Gaussian a
    pair. Their signal-to-noise ratios over all blocks must not exceed the data's, which fixes the
    blocks' eta.
    """

    def __init__(
        self, blocks: Blocks, side: SideInformation, t: float, rng: np.random.Generator
    ) -> None:
        self.blocks = blocks
        self.side = side
        self.t = t
        self.seeds = rng.integers(2**63, size=3).tolist()
        (_, block, joint), ends = blocks.copies, np.stack(blocks.links)
        self._size = np.bincount(block)
        self._joint_size = np.append(np.bincount(joint[blocks.n :], minlength=ends.shape[1]), 0)
        self._faces = np.bincount(ends.ravel(), minlength=len(self._size))
        self._outside = np.bincount(
            ends.ravel(), (1 / (self._size[ends] - self._joint_size[:-1])).ravel(), len(self._size)
        )
        joints = np.arange(ends.shape[1])
        everyone = np.arange(len(self._size))
        core = np.full(len(self._size), -1)
        most = max(
            self._weight(ends, joints, joints).sum(axis=0).max(initial=0),
            self._weight(everyone, core, core).max(),
        )
        self.eta = side.snr / most if most else 0.0

    def _weight(self, block: Array, joint_u: Array, joint_v: Array) -> Array:
        """A block's signal-to-noise ratio for a pair of copies in these joints, over its eta."""

        def outside(joint: Array) -> Array:
            return (joint >= 0) / (self._size[block] - self._joint_size[joint])

        together = (joint_u == joint_v) & (joint_u >= 0)
        parts = self._outside[block] - outside(joint_u) - outside(joint_v) * ~together
        parts = np.maximum(parts, 0) + together / np.maximum(self._joint_size[joint_u], 1)
        return self.t * self._faces[block] / self._size[block] + (1 - self.t) * parts

    def couplings(self, u: Array, v: Array) -> Array:
        """For pairs of copies in a block: Y_k = a_k Y + G_k - a_k Σ a_m G_m, times root SNR."""
        site, block, joint = self.blocks.copies
        first, second = (np.append(end, 0) for end in self.blocks.links)
        low, high = np.minimum(site[u], site[v]), np.maximum(site[u], site[v])
        shared, unit = (joint[u] == joint[v]) & (joint[u] >= 0), self.eta / (self.side.snr or 1)
        twin = first[joint[u]] + second[joint[u]] - block[u]
        is_second = shared & (block[u] == second[joint[u]])
        own = np.sqrt(unit * self._weight(block[u], joint[u], joint[v]))
        other = np.sqrt(
            unit * shared * self._weight(np.where(shared, twin, block[u]), joint[u], joint[v])
        )
        rest = np.sqrt(np.maximum(1 - own**2 - other**2, 0))
        a, b, c = (pair_noise(seed, low, high) for seed in self.seeds)
        mine, its = np.where(is_second, b, a), np.where(is_second, a, b)
        copy = (
            own * self.side.values(low, high) + mine - own * (own * mine + other * its + rest * c)
        )
        return np.nan_to_num(own * np.sqrt(self.side.snr) * copy)


class BlockSamples(NamedTuple):
    """``spins`` has an entry for each copy."""

    blocks: Blocks
    spins: Array


def sample_blocks(
    blocks: Blocks,
    data: Comparisons,
    beta: float,
    split: SideSplit | None,
    rng: np.random.Generator,
) -> BlockSamples:
    """One posterior sample of each block, from its data alone, many side by side (step 3)."""
    (i, j, y), block = blocks.inner_edges(data), blocks.copies[1]
    spins = np.empty(len(block), np.int8)
    for members in _batches(block, split is not None):
        copies = np.sort(np.concatenate(members))
        inside = np.isin(i, copies) if len(copies) < len(block) else slice(None)
        terms = [(i[inside], j[inside], beta * y[inside])]
        for own in members if split else ():
            u, v = own[np.array(np.triu_indices(len(own), 1))]
            terms.append((u, v, split.couplings(u, v)))  # type: ignore[union-attr]
            checkpoint()
        u, v, w = map(np.concatenate, zip(*terms, strict=True))
        u = np.searchsorted(copies, u)
        v = np.searchsorted(copies, v)
        near = len(terms[0][0])
        model = Ising.from_edges(u, v, w, np.zeros(len(copies)))
        spins[copies] = posterior.one_sample(
            model, u[:near].astype(np.int32), v[:near].astype(np.int32), rng
        )
    return BlockSamples(blocks, spins)


def _batches(block: Array, dense: bool) -> Iterator[list[Array]]:
    sizes = np.bincount(block)
    members = np.split(np.argsort(block, kind="stable"), sizes.cumsum()[:-1])
    require_memory(dense * 150 * float(sizes.max()) ** 2, "the side information of one block")
    step = max(1, 2 * _PAIRS // int(sizes.max()) ** 2) if dense else len(members)
    for start, stop in pairwise([*range(0, len(members), step), len(members)]):
        yield members[start:stop]
