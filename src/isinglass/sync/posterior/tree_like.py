"""Posteriors on graphs that are locally like a tree, by chains that start from belief propagation.

On a sparse random graph, belief propagation gives the posterior means (Decelle, Krzakala, Moore and
Zdeborová 2011), and finds faint order long before a Markov chain does. Its beliefs give starts, and
sweeps on the true posterior turn those into draws. That is also the check: if the beliefs are the
posterior's means, the sweeps leave them as they are.

Sweeps cannot turn over a community that few comparisons tie to the rest, so the check would not
see wrong odds for it. The solver therefore takes only expanders, which have no bottleneck.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from ...chains import Chains, rows
from ...core.arguments import Array
from ...core.couplings import Couplings
from ...core.errors import NotConverged
from ...core.execution import checkpoint, current_job
from ...core.memo import per_couplings
from ...core.model import Ising
from ...core.task import Need
from ...meanfield.bp import Messages
from ..draws import WORD, Draws
from . import checks, moves, narrowing
from .task import PosteriorSolver, PosteriorTask, Sampled

_LEAST_SPINS = 2000  # on fewer, loops are short, and chains soon find the order by themselves
_COST_PER_EDGE = 6e3  # of the messages and about a hundred sweeps
_SWEEPS, _LEAST_COST = 40, 1e8  # of one step, after which the drift is measured
_MOST_STEPS = 4  # a drift that lasts longer is not the starts' fault
_SMALL_DRIFT = checks.TOLERANCE / 5  # at which further steps would gain nothing
_SEED_FIELD = 1e-2  # of the random messages from which order grows
_DAMPED = 10  # first iterations; they leave no mode that alternates on a bipartite graph
_MOST_ITERATIONS = 600  # in which order that grows by 1% an iteration comes out of the seed
_SETTLED = 1e-3  # a root-mean-square change of the messages, relative to their size
_FADED = 1e-4  # a size of the messages from which no order grows again

_WALK_STEPS = 80  # at most; a walk on a random graph mixes in half as many
_WALK_REST = 0.2  # the share of a walk that stays put, so that it also mixes on a bipartite graph
_WALK_DECAY = 0.85  # of the variance in a step, that an expander beats
_WALK_SETTLING = 8  # steps before that shows
_WALK_MIXED = 1e-4  # times the variance that a bottleneck would keep


@dataclass(frozen=True)
class TreeLike(PosteriorSolver):
    """Large random graphs, with or without hubs."""

    name: ClassVar[str] = "bp"
    family: ClassVar[str] = "monte-carlo"

    def least_cost(self, model: Ising, need: Need) -> float:
        return _COST_PER_EDGE * model.couplings.n_edges if model.n >= _LEAST_SPINS else math.inf

    def cost(self, model: Ising, need: Need) -> float:
        return self.least_cost(model, need) if is_large_expander(model.couplings) else math.inf

    def draw(self, task: PosteriorTask, rng: np.random.Generator) -> Sampled:
        model, beta = task.model, task.beta
        chains = Chains(model, moves.chain_count(task), rng=rng)
        sweep = moves.cost_of_sweep(task)
        sweeps = _SWEEPS if task.is_rough else int(max(_SWEEPS, _LEAST_COST * task.share / sweep))
        current_job().begin("synchronizing", _MOST_STEPS * sweeps * sweep)
        fields = _propagated(model, beta, rng).totals()
        chains.set_by_chain(_starts(model, fields, chains.n_chains // WORD, rng))
        for _ in range(_MOST_STEPS):
            draws = moves.sweep(chains, beta, sweeps)
            drift = _drift(task, draws, np.tanh(fields))
            if task.is_rough or abs(drift) <= _SMALL_DRIFT:
                break
        if abs(drift) > checks.TOLERANCE and not task.is_rough:
            raise NotConverged("the chains drift away from the beliefs")
        draws = moves.with_later_draws(draws, chains, task, sweeps)
        return Sampled(draws=draws, diagnostics={"check": "drift", "drift": drift})


def _drift(task: PosteriorTask, draws: Draws, beliefs: Array) -> float:
    """The mean chance that a draw has the beliefs' signs, less what the beliefs say that it is."""
    draws.align_with(beliefs, task.mirrors)
    return float(np.mean((draws.means() - beliefs) * np.sign(beliefs))) / 2


def faint_messages(model: Ising, beta: float, rng: np.random.Generator) -> Messages:
    """Random ones, since messages of zero are a fixed point even where there is order."""
    messages = Messages(model, beta, beta * model.h, rough=True)
    messages.values += _SEED_FIELD * rng.standard_normal(len(messages.values))
    return messages


def seeded(model: Ising, beta: float, rng: np.random.Generator) -> Messages:
    """Faint messages, after the first iterations."""
    messages = faint_messages(model, beta, rng)
    for _ in range(_DAMPED):
        messages.values += messages.change() / 2
    return messages


def step(messages: Messages) -> bool:
    """One iteration; returns whether the messages have settled."""
    change = messages.change()
    messages.values += change
    checkpoint()
    size = messages.values @ messages.values
    return bool(change @ change <= _SETTLED**2 * size or size <= _FADED**2 * len(change))


def _propagated(model: Ising, beta: float, rng: np.random.Generator) -> Messages:
    messages = seeded(model, beta, rng)
    for _ in range(_MOST_ITERATIONS):
        if step(messages):
            break
    return messages


def _starts(model: Ising, fields: Array, words: int, rng: np.random.Generator) -> Array:
    """Independent spins, as packed rows.

    A sweep will return part of each spin's field to it, so one neighbour's share is left out.
    """
    degrees = np.maximum(np.diff(model.couplings.graph.indptr), 1)
    levels = np.iinfo(np.uint16).max
    chances = (1 + np.tanh(fields * (1 - 1 / degrees))) / 2
    bounds = np.rint(levels * chances).astype(np.uint16)
    uniforms = (rng.integers(levels, size=(WORD, model.n), dtype=np.uint16) for _ in range(words))
    return np.vstack([rows.pack(uniform < bounds) for uniform in uniforms])


@per_couplings
def is_large_expander(couplings: Couplings) -> bool:
    """Whether a non-backtracking random walk soon forgets where it began.

    Random values on the directed edges are averaged along the walk. Two sides of a bottleneck keep
    their own means, and with them a variance of about one over the number of edges.
    """
    if couplings.n < _LEAST_SPINS:
        return False
    rng = np.random.default_rng(0)  # a plan must not depend on the call's seed
    graph = couplings.graph.astype(bool)
    while graph.shape[0] and (going := narrowing.least_linked(graph, 2, rng)).any():
        graph = narrowing.eliminated(graph, going)  # trees and paths would only slow the walk
    first, second = sparse.triu(graph, format="coo").coords
    if not len(first):
        return False
    tails, heads = np.append(first, second), np.append(second, first)
    exits = np.diff(graph.indptr)[heads] - 1.0
    values = rng.standard_normal(len(tails))
    variance = 1.0
    for done in range(_WALK_STEPS):
        backwards = np.roll(values, len(first))
        onward = (np.bincount(tails, values)[heads] - backwards) / exits
        values = _WALK_REST * values + (1 - _WALK_REST) * onward
        before, variance = variance, float(values.var())
        if variance * len(values) < _WALK_MIXED:
            return True
        if done > _WALK_SETTLING and variance > _WALK_DECAY * before:
            break
        checkpoint()
    return False
