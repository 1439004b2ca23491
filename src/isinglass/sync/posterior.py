"""Samples of a planted model: exact where that is cheap, and else by the recipe, with more effort
the more its solves disagree."""

from collections.abc import Iterable, Iterator

import numpy as np

from ..chains import rows
from ..chains.structure import symmetric_sites
from ..core.arguments import Array
from ..core.execution import current_job
from ..core.model import Ising
from ..exact import choice
from . import recipe
from .draws import Draws, with_reference
from .recipe import Effort, Task

_QUICK = Effort(120, 8, 40, 256)
_LONG = Effort(1000, 8, 400)
_LONGER = Effort(2000, 8, 600, split=2560)
_MANY = Effort(300, 64, 800)  # past the threshold, where there is only doubt to measure
_SETTLED, _SLOW, _DISORDERED = 0.9, 0.7, 0.42  # of the solves' coherence
_LEAST_WORK, _MOST_WORK = 2e8, 8e10
_EXACT_SPINS = 2**24  # drawn in all, within 512 to 32,768 samples


def exact_pieces(model: Ising, solves: int = 1) -> tuple[list[choice.Piece], Array]:
    """The pieces that can be solved exactly that many times, and the sites that are left."""
    n, edges = model.n, model.couplings.n_edges
    if not n or (
        edges > 1.4 * n > 2**14 and np.bincount(model.couplings.components).max() > 0.9 * n
    ):
        return [], np.arange(n)  # planning would cost more than the recipe, and hardly ever pay
    pieces = choice.pieces(model, states=True)
    cheap = [
        piece for piece in pieces if piece.cost * solves <= choice.CHEAP / 2 + 2e4 * piece.model.n
    ]
    left = np.ones(n, bool)
    for piece in cheap:
        left[piece.sites] = False
    return cheap, np.flatnonzero(left)


def exact_width(n: int) -> int:
    return int(np.clip(_EXACT_SPINS / 64 / max(n, 1), 8 if n < 2**17 else 4, 512))


def exact_words(
    piece: choice.Piece, laws: Iterable[tuple[Ising, float, int]], rng: np.random.Generator
) -> Array:
    """Samples of the piece's graph: for each (model, beta, count) of ``laws``, that many."""
    drawn = [piece.solver.for_model(model).sample(beta, size, rng) for model, beta, size in laws]
    return rows.pack(np.vstack(drawn).T)


def _round(task: Task, effort: Effort, rng: np.random.Generator) -> Draws:
    boost = float(np.clip(_LEAST_WORK / task.work(effort), 1, 64))
    # On a small graph the chains have few stray walls, so large groups of them would all find the
    # likeliest domains and hide the doubt. Smaller groups keep it.
    solves = max(
        effort.solves, 2 ** int(np.clip(np.log2(effort.split / np.sqrt(task.model.n)), 0, 6))
    )
    effort = effort._replace(solves=solves, polish=int(effort.polish * boost))
    current_job().begin("synchronizing", task.work(effort))
    chains, family = recipe.solve(task, effort, rng)
    snapshots = int(np.clip(2**16 / task.model.n, 1, 8)) * 512 // chains.n_chains
    words = recipe.polish(chains, task.beta, effort.polish, snapshots)
    return Draws(with_reference(words), np.tile(family, snapshots))


def _pooled(rounds: list[Draws]) -> Draws:
    families = [draws.family + 64 * k for k, draws in enumerate(rounds) if draws.family is not None]
    return Draws(np.hstack([draws.words for draws in rounds]), np.concatenate(families))


def _coherence(task: Task, draws: Draws) -> float:
    return draws.coherence(
        draws.align(task.model.couplings.components, symmetric_sites(task.model))
    )


def _within(task: Task, effort: Effort, budget: float) -> Effort:
    share = float(np.clip(budget / task.work(effort), 0.15, 1))
    return effort._replace(
        sweeps=max(int(effort.sweeps * share), _QUICK.sweeps), polish=int(effort.polish * share)
    )


def _rounds(task: Task, effort: Effort, most: int, rng: np.random.Generator) -> list[Draws]:
    count = int(np.clip(_MOST_WORK / task.work(effort), 1, most))
    return [_round(task, _within(task, effort, _MOST_WORK), rng) for _ in range(count)]


def improving(task: Task, rng: np.random.Generator) -> Iterator[Draws]:
    """Yields samples of rising quality; the last are the answer."""
    yield (draws := _round(task, _QUICK, rng))
    if _coherence(task, draws) >= _SETTLED:
        return
    yield (draws := _round(task, _within(task, _LONG, _MOST_WORK / 3), rng))
    coherence = _coherence(task, draws)
    if coherence >= _SETTLED:
        return
    if coherence > _DISORDERED / 2:  # one round measures it only roughly
        more = _rounds(task, _LONGER if coherence < _SLOW else _LONG, 3, rng)
        yield (draws := _pooled([draws, *more]))
        if _coherence(task, draws) >= _DISORDERED:
            return
    yield _pooled(_rounds(task, _MANY, 2, rng))


def near_pairs(model: Ising, i: Array, j: Array, sites: Array, n: int) -> tuple[Array, Array]:
    """Those of the pairs among n items that lie within ``sites``, numbered as in their model."""
    if len(sites) == n:
        return i, j
    number = np.full(n, -1, np.int32)
    number[sites] = np.arange(model.n)
    kept = (number[i] >= 0) & (number[j] >= 0)
    return number[i[kept]], number[j[kept]]


def one_sample(model: Ising, i: Array, j: Array, rng: np.random.Generator) -> Array:
    """A single state of the Gibbs law at beta = 1; ``i`` and ``j`` are the near pairs."""
    (pieces, hard), spins = exact_pieces(model), np.empty(model.n, np.int8)
    for piece in pieces:
        spins[piece.sites] = piece.solver.sample(1.0, 1, rng)[0]
    if len(hard):
        part = model.part(hard)
        task = Task(part, 1.0, near_pairs(part, i, j, hard, model.n))
        sweeps = int(np.clip(3e9 / task.work(Effort(1, 0, 0, 64)), 60, 600))
        chains, _ = recipe.solve(task, Effort(sweeps // 2, 1, 0, 64), rng)
        spins[hard] = Draws(with_reference(recipe.polish(chains, 1.0, sweeps))).sample(0)
    return spins
