"""Posteriors on any graph, by chains that start from multilevel contractions.

Chains from random states would need a very long time to lose their domain walls. So they are only
run until they have ordered locally, and `contraction` turns their correlations into many different
states without walls. New chains start from those, and make the `moves` that keep the posterior. The
draws are accepted by one of the two `checks`; otherwise another round is made with more effort.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, cast

import numpy as np

from ...chains import Chains
from ...core.arguments import Array
from ...core.execution import current_job, parallel
from ...core.model import Ising
from ...core.solver import Attempt, Outlook
from ...core.task import Need, R, Task
from ..draws import Draws, signs_of
from . import checks, moves
from .checks import Memory
from .contraction import Coarsening
from .narrowing import narrowed
from .task import PosteriorSolver, PosteriorTask, Sampled

_WARM = 1.5, 1.8  # times the beta at which a tree would order: ordering is quickest there
_FREEZING = 1.2  # beta times a typical coupling, past which domain walls hardly move
_ORDERING_SWEEPS = 5.0  # for each e-fold of n, over the rate at which order grows on a tree
_SLOWEST_GROWTH = 0.1  # closer to the threshold than this, order is too faint to wait for
_TRIAL_BETAS, _TRIAL_EDGES = 256, 2000  # on which the beta of ordering is sought
_HOTTEST_TRIAL = 1e-3  # times the posterior's beta

# The first round suits data well away from the threshold. The second is about as long as users
# will wait, and later ones are made only if its twin fails.
_FIRST_SWEEPS, _FIRST_COST = 80, 1e8  # the least of each, in the first round
_SECOND_COST_PER_EDGE, _SECOND_COST = 8e3, 1e9  # and in the second
_GROWTH = 4  # of the effort, from round to round
_MOST_SWEEPS = 5000  # in the first round, after which even a tiny graph gains nothing
_FIRST_SETTLING, _LATER_SETTLING = 0.4, 0.1  # cold sweeps between two checks, for each warm one

_START_COST_PER_EDGE = 40.0  # with its share of the coarsening
_STARTS_PER_COARSENING = 4  # share the finest levels, which cost the most and differ the least
_FIRST_STARTS, _MOST_STARTS = 16, 128  # where starts are not forgotten, their number sets the noise
_ROUGH_STARTS = 2  # the fewest that the chains' memory can be measured with
_FIRST_STAGES, _LATER_STAGES = 1, 2  # of block spins; larger blocks need the later, longer chains
_TWIN_STARTS = 16  # enough for the mean and the spread of their overlaps

_FEW_EDGES = 100_000  # on which flipping groups costs a fraction of a second
_FLIPPING_COST = 4e8  # at least, for one step
_MOST_PARENTS = 16  # each costs an elimination
_MOST_STEPS = 5  # between checks in one round; a longer wait is the next round's job
_PROGRESS = 0.8  # a step that leaves more of the memory than this was not worth its cost
_QUENCH_SWEEPS = 20  # too few for a wall to leave a weak cut
_WEIGHT_OF_DRAWS = 3  # against the quenched chains, which have far more walls than the posterior


class _Round(NamedTuple):
    """``sweeps`` counts those of the warm chains since their random start."""

    number: int
    sweeps: int
    cost: float
    starts: int


@dataclass(frozen=True)
class Multilevel(PosteriorSolver):
    """Any graph, in time linear in its size."""

    name: ClassVar[str] = "multilevel"
    family: ClassVar[str] = "monte-carlo"

    def cost(self, model: Ising, need: Need) -> float:
        return max(_SECOND_COST_PER_EDGE * model.couplings.n_edges, _SECOND_COST * need.share)

    def start(self, task: Task[R], rng: np.random.Generator) -> Attempt[R]:
        return cast(Attempt[R], _Rounds(self, cast(PosteriorTask, task), rng))

    def draw(self, task: PosteriorTask, rng: np.random.Generator) -> Sampled:
        *_, last = _improving(task, rng)
        return last


class _Rounds(Attempt[Sampled]):
    def __init__(self, solver: Multilevel, task: PosteriorTask, rng: np.random.Generator) -> None:
        super().__init__(solver, task, rng)
        self._results = _improving(task, rng)
        self._rounds = 0

    @property
    def cost(self) -> float:
        second = self.solver.cost(self.task.model, self.task.need)
        return second * _GROWTH ** max(self._rounds - 1, 0)

    def advance(self) -> bool:
        self.best = next(self._results)
        self._rounds += 1
        return "check" in self.best.diagnostics

    def outlook(self) -> Outlook:
        obstacle = "the draws have not passed their check" if self.best else "there is no draw yet"
        return Outlook(obstacle, current_job().stage.seconds_left(), is_lower_bound=True)


def _improving(task: PosteriorTask, rng: np.random.Generator) -> Iterator[Sampled]:
    """The draws of each round. Those of the last name the check that they have passed."""
    run, twin_run = _Run(task, rng), None
    for plan in _rounds(task):
        draws, memory = run.round(plan)
        notes: dict[str, object] = {"starts": plan.starts, "memory": memory.share}
        if task.is_rough or memory.is_faded:
            notes["check"] = "memory"
        elif plan.number:
            if twin_run is None:
                twin, truth = checks.planted_twin(task, rng)
                twin_run = _Run(twin, rng, run.flips_pay)
            starts = min(plan.starts, _TWIN_STARTS)
            twin_draws, _ = twin_run.round(plan._replace(starts=starts))
            if checks.twin_excess(twin, truth, twin_draws, starts) <= checks.TOLERANCE:
                notes["check"] = "twin"
        yield Sampled(draws=draws, diagnostics=notes)
        if "check" in notes:
            return


def _rounds(task: PosteriorTask) -> Iterator[_Round]:
    model, sweep = task.model, moves.cost_of_sweep(task)
    growth = _order_growth(task, np.array([task.beta]))[0] - 1
    ordering = _ORDERING_SWEEPS * math.log(model.n) / growth if growth > _SLOWEST_GROWTH else 0
    cheap = min(_FIRST_COST * task.share / sweep, _MOST_SWEEPS)
    sweeps = max(_FIRST_SWEEPS, ordering, cheap)
    start_cost = _START_COST_PER_EDGE * (task.neighbours.n_edges + model.n)
    for number in itertools.count():
        cost = sweeps * sweep
        affordable = np.clip(cost / start_cost, _FIRST_STARTS, _MOST_STARTS)
        starts = 2 ** int(math.log2(affordable)) if number else _FIRST_STARTS
        yield _Round(number, int(sweeps), cost, _ROUGH_STARTS if task.is_rough else starts)
        sweeps = max(_GROWTH * sweeps, Multilevel().cost(model, task.need) / sweep)


def _order_growth(task: PosteriorTask, betas: Array) -> Array:
    """The factor by which order grows in a step, on a tree of the graph's mean degree.

    It holds for chains at ``betas``, if the data are as good as the task's own beta says.
    """
    sizes = np.abs(task.model.edges[2])
    branching = 2 * len(sizes) / task.model.n - 1
    some = sizes[:: max(len(sizes) // _TRIAL_EDGES, 1)]
    passed_on = np.tanh(np.outer(betas, some)) @ np.tanh(task.beta * some)
    return branching * passed_on / max(len(some), 1)


def _warm_betas(task: PosteriorTask) -> Array:
    """The first and the last beta of the warm chains."""
    trials = task.beta * np.geomspace(_HOTTEST_TRIAL, 1, _TRIAL_BETAS)
    ordering = trials[_order_growth(task, trials) >= 1].min(initial=task.beta)
    sizes = np.abs(task.model.edges[2])
    typical = float(np.median(sizes)) if len(sizes) else task.model.scale
    coldest = min(task.beta, _FREEZING / typical)
    return np.minimum(np.multiply(_WARM, ordering), coldest)


class _Run:
    """Warm chains, which go on from round to round, and the cold ones that each round starts.

    ``flips_pay`` is whether flips of groups have so far helped the chains to forget their starts.
    """

    def __init__(
        self, task: PosteriorTask, rng: np.random.Generator, flips_pay: bool = True
    ) -> None:
        self._task, self._rng = task, rng
        self._warm = Chains(task.model, moves.chain_count(task), rng=rng)
        self._cold = Chains(task.model, moves.chain_count(task), rng=rng)
        self._betas = _warm_betas(task)
        self._swept = 0
        self.flips_pay = flips_pay

    def round(self, plan: _Round) -> tuple[Draws, Memory]:
        """Draws, and their memory of their starts."""
        task = self._task
        settling = int(plan.sweeps * (_LATER_SETTLING if plan.number else _FIRST_SETTLING))
        current_job().begin("synchronizing", plan.cost * (1 + settling / plan.sweeps))
        warm = self._warm_draws(plan.sweeps)
        starts = moves.restart(self._cold, self._starts(warm, plan))
        draws = moves.sweep(self._cold, task.beta, settling)
        memory = checks.memory(task, starts, draws, plan.starts)
        if task.is_rough:
            return draws, memory
        is_small = task.model.couplings.n_edges <= _FEW_EDGES
        # A group that all starts have wrong in the same way would leave no trace in the memory.
        if is_small or (not memory.is_faded and self.flips_pay):
            before = memory
            draws, memory = self._flip_groups(draws, plan, settling)
            self.flips_pay = memory.share < _PROGRESS * before.share
        # The first round is short, so its chains go on for as long as their memory fades quickly.
        for _ in range(0 if plan.number else _MOST_STEPS):
            if memory.is_faded:
                break
            draws = moves.sweep(self._cold, task.beta, settling)
            before, memory = memory, checks.memory(task, memory.starts, draws, memory.distinct)
            if memory.share > _PROGRESS * before.share:
                break
            settling *= 2
        return moves.with_later_draws(draws, self._cold, task, settling), memory

    def _warm_draws(self, sweeps: int) -> Draws:
        """The warm chains after that many sweeps in all. They cool only in the first round."""
        first, last = self._betas
        betas = np.linspace(last if self._swept else first, last, sweeps - self._swept)
        self._warm.follow(betas)
        self._swept = sweeps
        return Draws(self._warm.by_site())

    def _starts(self, warm: Draws, plan: _Round) -> Array:
        """States without domain walls, one to a row."""
        task, count = self._task, min(plan.starts, _STARTS_PER_COARSENING)
        stages = _LATER_STAGES if plan.number else _FIRST_STAGES

        def several(rng: np.random.Generator) -> list[Array]:
            coarsening = Coarsening(task.neighbours, warm, task.beta / self._betas[-1], rng)
            return [self._oriented(coarsening.state(stages), rng) for _ in range(count)]

        jobs = moves.streams(self._rng, math.ceil(plan.starts / _STARTS_PER_COARSENING))
        return np.vstack(parallel(several, jobs))

    def _oriented(self, state: Array, rng: np.random.Generator) -> Array:
        """Each component turned over, or not, by the odds that its fields give."""
        model = self._task.model
        if not model.h.any():
            return state
        components = model.couplings.components
        log_odds = 2 * self._task.beta * np.bincount(components, model.h * state)
        return state * signs_of(log_odds + rng.logistic(size=len(log_odds)))[components]

    def _flip_groups(self, draws: Draws, plan: _Round, settling: int) -> tuple[Draws, Memory]:
        """Later draws, and their memory of those one step before.

        The first step is not judged: by removing only some of a start's walls, it would already
        make the chains look unlike that start.
        """
        task, parents = self._task, min(plan.starts, _MOST_PARENTS)
        # The groups are chosen from these states alone. If they followed the chains, they would
        # tie whatever those happen to agree on, and so bias them towards agreeing.
        evidence = Draws.pooled([self._quenched(), *[draws] * _WEIGHT_OF_DRAWS])
        cost = max(plan.cost, _FLIPPING_COST * task.share) / parents

        def step() -> Draws:
            narrow = narrowed(task.model.couplings, evidence, cost, self._rng)
            moves.flip_groups(self._cold, task.beta, narrow, parents, self._rng)
            return moves.sweep(self._cold, task.beta, settling // 2)

        draws, before = step(), math.inf
        for _ in range(_MOST_STEPS):
            earlier, draws = draws, step()
            memory = checks.memory(task, earlier, draws, parents)
            if memory.is_faded or memory.share > _PROGRESS * before:
                break
            before = memory.share
        return draws, memory

    def _quenched(self) -> Draws:
        """The warm chains, cooled. Their walls come to rest on every weak cut of the graph."""
        chains = Chains(self._task.model, self._warm.n_chains, rng=self._rng)
        chains.set_by_chain(self._warm.by_chain())
        chains.follow(np.linspace(self._betas[-1], self._task.beta, _QUENCH_SWEEPS))
        return Draws(chains.by_site())
