"""A boundary matrix product state along one sweep, and the two passes back through its steps.

One pass draws states, and the other takes the derivatives that are the spins' means. Both need
every step's tensors again, in reverse. A large model keeps only the frontier at the start of each
*segment* of steps, and contracts one segment at a time once more.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..chains.layout import aligned_zeros, round_up
from ..core.arguments import Array, require_memory
from ..core.errors import NotConverged
from ..core.execution import SLICE, WORTH_A_THREAD, checkpoint, parallel
from ..kernels import adjoint, ancestral, boundary
from ..kernels.adjoint import Moments
from ..kernels.ancestral import DRAWS
from ..kernels.boundary import Boundary, Scratch, Splits, Tape, Terms
from .sweep import Sweep

_WHOLE_TAPE_BYTES = 2**26  # up to which nothing is contracted twice
_SEGMENT_BYTES = 2**22  # at least; it stays in the cache while all draws pass through it
_ENVIRONMENT_BYTES = 2**28  # of the draws that pass through the segments together
# However light they are, a bond keeps this many states, so that a rising bond converges.
_ALWAYS_KEPT, _ALWAYS_KEPT_ONE_IN = 8, 3
_ADJOINT_COST = 2.0  # of the pass for the derivatives, in contractions


def contraction_cost(steps: float, bond: int) -> float:
    """A step has a fixed cost, one for each pivot, and that of eliminating its window."""
    return steps * (200 + 90 * bond + 0.45 * bond**3)


def draw_cost(steps: float, bond: int) -> float:
    """Of one group of 64 draws."""
    return steps * (90 + 7.5 * bond**2)


def moments_cost(steps: float, bond: int) -> float:
    return (1 + _ADJOINT_COST) * contraction_cost(steps, bond)


class Contraction:
    """Room for the tensors of one sweep at one bond. It serves any number of models in turn."""

    def __init__(self, sweep: Sweep, bond: int) -> None:
        self.sweep, self.bond = sweep, bond
        self._shape = bond, round_up(2 * bond, boundary.LANES)
        self._segments = _segments(sweep, 8 * math.prod(self._shape))
        entries = self._longest(sweep.entries)
        self._tape = Tape(self._tensors(entries, 3), np.empty((entries, 3), np.int64))
        self._scratch = _scratch(*self._shape)

    def _longest(self, counts: Array) -> int:
        return max(counts[segment.stop] - counts[segment.start] for segment in self._segments)

    def _tensors(self, *counts: int) -> Array:
        return aligned_zeros((*counts, *self._shape), np.float64)

    def _splits(self, count: int) -> Splits:
        pivots = np.empty((count, self.bond, 2), np.int64)
        return Splits(self._tensors(count, 3), np.empty((count, 3), np.int64), pivots)

    def _empty_frontier(self) -> Boundary:
        slots = self.sweep.slots
        state = Boundary(self._tensors(slots), np.ones(slots, np.int64), self._tensors(2))
        state.centre[0, 0, 0] = 1
        return state

    def contract(self, terms: Terms, cutoff: float = 0.0) -> None:
        """Sum out all spins of the model that has these terms.

        A large bond is filled only where its states weigh more than ``cutoff`` times the first.
        """
        self._scratch.cutoffs[max(_ALWAYS_KEPT, self.bond // _ALWAYS_KEPT_ONE_IN) :] = cutoff
        self._terms, state = terms, self._empty_frontier()
        self._starts: list[Boundary] = []
        for segment in self._segments:
            self._starts.append(state)
            state = self._contracted(segment, state, self._splits(0))

    def _contracted(self, segment: range, start: Boundary, splits: Splits) -> Boundary:
        """The state after a segment, whose gates and tensors are then on the tape."""
        state = Boundary(_copied(start.tensors), start.ranks.copy(), _copied(start.centre))
        self._on_tape, self._gates = segment, np.empty((len(segment), 8))
        steps = self.sweep.steps[segment.start : segment.stop]
        boundary.gate_exponents(steps, self._terms, self._gates)
        np.exp(self._gates, out=self._gates)
        for part in self._slices(contraction_cost(1, self.bond)):
            records = self._tape_of(part), self._splits_of(part, splits)
            if not boundary.contract(*self._steps_of(part), state, records, self._scratch):
                raise NotConverged("the tensor network's weights underflow at this beta")
            checkpoint(contraction_cost(len(part), self.bond))
        return state

    def _slices(self, step_cost: float) -> list[range]:
        """The segment on the tape, cut so that each kernel soon returns to Python."""
        return _pieces(self._on_tape, math.ceil(SLICE / step_cost))

    def _steps_of(self, part: range) -> tuple[Array, Array, int]:
        """The steps, their gates, and the side that was behind just before."""
        steps, first = self.sweep.steps, part.start - self._on_tape.start
        gates = self._gates[first : first + len(part)]
        return steps[part.start : part.stop], gates, int(steps["side"][part.start - 1])

    def _stretch(self, part: range, counts: Array) -> slice:
        """Where these steps' records lie among those of the segment on the tape."""
        before = counts[self._on_tape.start]
        return slice(counts[part.start] - before, counts[part.stop] - before)

    def _tape_of(self, part: range) -> Tape:
        stretch = self._stretch(part, self.sweep.entries)
        return Tape(self._tape.tensors[stretch], self._tape.ranks[stretch])

    def _splits_of(self, part: range, splits: Splits) -> Splits:
        if not len(splits.ranks):
            return splits
        stretch = self._stretch(part, self.sweep.splits)
        return Splits(splits.tensors[stretch], splits.ranks[stretch], splits.pivots[stretch])

    def _backwards(self) -> Iterator[tuple[range, Boundary]]:
        return zip(self._segments[::-1], self._starts[::-1], strict=True)

    def draw(self, words: Array, given: int, rng: np.random.Generator, count: int = DRAWS) -> Array:
        """Draw states into ``words[group, site]``, and return the logs of their chances.

        In each group, the states that the bits of ``given`` mark are kept, and only the first
        ``count`` are of any use. ``words`` has a last site for NONE, which is 0.
        """
        streams = rng.bit_generator.random_raw((len(words), 4, ancestral.GENERATORS))
        log_chances = np.empty((len(words), DRAWS))
        at_once = math.ceil(_ENVIRONMENT_BYTES / (8 * DRAWS * (self.bond + 1) * self.sweep.slots))
        for batch in _pieces(range(len(words)), at_once):
            groups = [self._begin(words[k], given, streams[k]) for k in batch]
            for segment, start in self._backwards():
                if segment != self._on_tape:
                    self._contracted(segment, start, self._splits(0))
                is_short = draw_cost(len(segment), self.bond) < WORTH_A_THREAD
                parallel(partial(self._undo, count), groups, 1 if is_short else None)
            for k, draws in zip(batch, groups, strict=True):
                log_chances[k] = np.log(draws.mantissa) + math.log(2) * draws.exponent
        return log_chances

    def _begin(self, words: Array, given: int, stream: Array) -> ancestral.Draws:
        environments = aligned_zeros((self.sweep.slots, (self.bond + 1) * DRAWS), np.float64)
        environments[[0, -1]] = 1
        return ancestral.Draws(
            words=words,
            given=np.uint64(given),
            stream=stream,
            mantissa=np.ones(DRAWS),
            exponent=np.zeros(DRAWS, np.int64),
            environments=environments,
            odds=aligned_zeros((2, DRAWS), np.float64),
        )

    def _undo(self, count: int, draws: ancestral.Draws) -> None:
        for part in reversed(self._slices(draw_cost(1, self.bond))):
            steps, gates, _ = self._steps_of(part)
            ancestral.undo(steps, gates, self._tape_of(part), draws, count)
            checkpoint(draw_cost(len(part), self.bond) * count / DRAWS)

    def moments(self) -> Moments:
        """The mean of each spin, and for each half-edge that of the product of its spins."""
        terms, twin = self._terms, self.sweep.twin
        means, products = np.empty(len(terms.fields) + 1), np.full(len(twin), np.nan)
        state, splits = self._empty_frontier(), self._splits(self._longest(self.sweep.splits))
        step_cost = _ADJOINT_COST * contraction_cost(1, self.bond)
        for segment, start in self._backwards():
            self._contracted(segment, start, splits)
            for part in reversed(self._slices(step_cost)):
                records = self._tape_of(part), self._splits_of(part, splits)
                adjoint.differentiate(
                    *self._steps_of(part), state, records, self._scratch, Moments(means, products)
                )
                checkpoint(step_cost * len(part))
        return Moments(means[:-1], np.fmax(products, products[twin])[:-1])


def _pieces(whole: range, length: int) -> list[range]:
    return [whole[first : first + length] for first in range(0, len(whole), length)]


def _copied(array: Array) -> Array:
    """A copy that is aligned for vectors."""
    copy = aligned_zeros(array.shape, array.dtype)
    copy[:] = array
    return copy


def _scratch(bond: int, width: int) -> Scratch:
    def zeros(*shape: int) -> Array:
        return aligned_zeros(shape, np.float64)

    # Rows of a power of two in length would compete for a few lines of the cache.
    columns = 2 * width + boundary.LANES
    return Scratch(
        window=zeros(2 * bond, columns),
        gate=zeros(4, columns),
        row=zeros(columns),
        column=zeros(columns),
        is_open=aligned_zeros((columns,), np.int64),
        key_bits=np.arange(columns) | np.iinfo(np.int64).min,
        pivots=np.empty((bond, 2), np.int64),
        cutoffs=np.zeros(bond),
    )


def _segments(sweep: Sweep, tensor_bytes: int) -> list[range]:
    """Equal shares of memory go to the tape and to the frontiers from which segments start."""
    steps = length = len(sweep.steps)
    step_bytes = 3 * tensor_bytes * sweep.entries[-1] / steps
    start_bytes = tensor_bytes * sweep.slots
    if steps * step_bytes > _WHOLE_TAPE_BYTES:
        tape_bytes = max(math.sqrt(steps * step_bytes * start_bytes), _SEGMENT_BYTES)
        length = math.ceil(tape_bytes / step_bytes)
    with_splits = 2 * length * step_bytes
    require_memory(with_splits + (steps / length + 2) * start_bytes, "the tensor network")
    return _pieces(range(steps), length)
