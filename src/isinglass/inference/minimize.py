"""`minimize`. The lowest state of a model is the lowest state of each of its independent parts."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..core.arguments import Array, count, real, require_memory
from ..core.errors import InputError, NotConverged, TimeLimitReached
from ..core.execution import OutOfTime, checkpoint, current_job, overtime
from ..core.model import Ising, checked_model
from ..core.results import Minimum
from ..core.solver import Solver
from ..core.task import Need, Part
from ..exact.mincut import gauge
from ..exact.planarity import planar_embedding
from ..search.excitations import excite, flood
from ..search.pool import Pool
from ..search.rounds import SearchTask
from .catalogue import solvers_for
from .record import Record
from .verb import Options, answer, verb

Initial: TypeAlias = ArrayLike | Mapping[Hashable, int] | Minimum

_PROOF_COST_PER_SECOND = 5e8  # of the time limit: a proof may be planned to take half of it
_PROOF_PATIENCE = 0.75  # of the time limit, after which a proof leaves the rest to the search
_TRIVIAL_COST = 2e5  # of a proof that is quicker than any search
_LEAST_PROOF_COST = 1e7  # is allowed however short the limit
# The search for a target, which often meets it first, gets half of a proof's cost within these.
_LEAST_HEAD_START, _MOST_HEAD_START = 2e7, 1e8
_LONG_PROOF, _BEFORE_LONG_PROOF = 1.5e9, 0.05  # a short search goes first, for Ctrl-C to keep
_LAST_RESORT = 1e300
_WIDENING_COST, _WIDENING_COST_PER_SPIN = 2e8, 1e4  # for the states above a proven one
_ROUNDING = 1e-13  # of the sum of all terms' sizes; it must not hide a state at the target
_BYTES_PER_RANKED_SPIN = 8  # the states, and a few copies on their way into the pool


@verb(without=("executor",), search_time=10.0)
def minimize(
    model: Ising,
    *,
    target: float | None = None,
    n_best: int = 1,
    initial: Initial | None = None,
    **options: Unpack[Options],
) -> Minimum:
    """The lowest state that can be found in ``time_limit`` seconds, or proven in less.

    Parameters
    ----------
    model : Ising
        The model; for a QUBO, see `Ising.from_qubo`.
    target : float, optional
        Stop at the first state whose energy is at most this. Missing it is not an error.
    n_best : int
        How many of the lowest distinct states to return.
    initial : array, ``{label: value}``, Series, DataFrame or Minimum, optional
        One state, or one to a row, from which the search sets out. The result is never higher.
    **options

    Returns
    -------
    Minimum
        ``spins``, their ``energy``, and whether that is proven ``optimal``; the lowest ``states``
        and their rising ``energies``; and the ``trace`` of (seconds, energy) at each improvement.
        ``diagnostics["ranked"]`` says whether no other state can be lower than the last.

    Raises
    ------
    NotConverged
        Only if the method is "exact", and has not finished by ``time_limit``.
    KeyboardInterrupt
        On Ctrl-C. Its ``result`` is the best so far, or None if there is no state yet.

    Examples
    --------
    >>> pair = ig.Ising([[0, 1], [1, 0]], h=[0.5, 0])
    >>> ig.minimize(pair)
    Minimum(energy=-1.5, optimal=True, method='exact')
    >>> ig.minimize(pair, n_best=3).energies
    array([-1.5, -0.5,  0.5])
    """
    record = Record(checked_model(model), _checked_count(model, n_best), _states(model, initial))
    task = MinimizeTask(model, record, None if target is None else real(target, "target"))
    only_proves = all(solver.is_exact for solver in solvers_for(options["method"], task))
    if target is None and current_job().time_limit == math.inf and not only_proves:
        raise InputError("the search would never end; give a target or a time_limit")
    task = replace(task, may_search=not only_proves)
    current_job().best_so_far = task.best_so_far
    try:
        found = answer(task, options)
    except TimeLimitReached as refusal:
        if refusal.result is None:
            raise
        found = refusal.result
    is_ranked = found.optimal and not record.has_unranked
    return replace(found, diagnostics=found.diagnostics | {"ranked": is_ranked})


def _checked_count(model: Ising, n_best: int) -> int:
    free = int(np.count_nonzero(model.pinned == 0))
    n_best = min(count(n_best, "n_best"), 2 ** min(free, 62))
    require_memory(_BYTES_PER_RANKED_SPIN * n_best * model.n, f"a list of {n_best:,} states")
    return n_best


def _states(model: Ising, initial: Initial | None) -> Array | None:
    if initial is None:
        return None
    if isinstance(initial, Minimum):
        is_in_order = initial.labels == model.labels
        by_label = zip(initial.labels, initial.spins, strict=True)
        initial = initial.states if is_in_order else dict(by_label)
    if isinstance(initial, Mapping):
        initial = model.partial_state(initial)
        if not (initial := np.where(initial, initial, model.pinned)).all():
            label = model.labels[int(np.argmin(np.abs(initial)))]
            raise InputError(f"initial has no value for the spin {label!r}")
    states = np.atleast_2d(model.checked_states(initial, "initial"))
    if states.ndim > 2 or not len(states):
        raise InputError(f"initial has shape {states.shape}; give one state, or one to a row")
    if (clashes := (states * model.pinned < 0).any(axis=0)).any():
        label = model.labels[int(np.argmax(clashes))]
        raise InputError(f"initial gives the fixed spin {label!r} the other value")
    return states


@dataclass(frozen=True)
class MinimizeTask(SearchTask):
    """A ``part`` keeps the whole model's ``record`` and ``target``."""

    model: Ising
    record: Record
    target: float | None = None
    may_search: bool = True
    part: Part | None = None

    @cached_property
    def need(self) -> Need:
        share = self.part.share if self.part else 1.0
        return Need("minimize", states=self.record.n_best, share=share)

    def restrict(self, part: Part) -> Self:
        self.record.pool(part)
        return replace(self, model=part.model, part=part)

    @property
    def pool(self) -> Pool:
        assert self.part, "only a part has solvers"
        return self.record.pool(self.part)

    def widen(self, cost: float, rng: np.random.Generator) -> None:
        self.record.has_unranked = True
        excite(self.pool, cost, rng)

    def ask(self, solver: Solver, rng: np.random.Generator) -> Minimum:
        n_best = self.record.n_best
        try:
            with self._patience():
                ranked = solver.lowest_states(self.model, n_best) if n_best > 1 else None
                found = ranked or solver.minimize(self.model, rng)
        except NotConverged as failure:
            if failure.result:
                self.pool.add(failure.result.states)
            raise
        self.pool.add(found.states)
        if n_best > 1 and not ranked:
            fraction = self.model.n / self.record.model.n
            with suppress(OutOfTime):
                self.widen(_WIDENING_COST * fraction + _WIDENING_COST_PER_SPIN * self.model.n, rng)
        return found

    @contextmanager
    def _patience(self) -> Iterator[None]:
        """A proof can take far longer than its cost says, and must not use up all the time."""
        job = current_job()
        limit = job.time_limit
        if self.may_search and job.elapsed < _PROOF_PATIENCE * limit / 2:
            job.time_limit = _PROOF_PATIENCE * limit
        try:
            yield
        except OutOfTime:
            job.time_limit = limit
            if not self.may_search:
                raise
            job.begin("searching", 0)
            checkpoint()
            raise NotConverged("the proof has not finished in its share of the time") from None
        finally:
            job.time_limit = limit

    def exact_priority(self, cost: float) -> float:
        allowance = max(_PROOF_COST_PER_SECOND * current_job().time_limit, _LEAST_PROOF_COST)
        if cost > allowance:
            return _LAST_RESORT
        if cost > max(self.model.n / self.record.model.n * allowance, _LEAST_PROOF_COST):
            return cost
        may_race = self.target is not None and cost > _TRIVIAL_COST
        head_start = 0.0
        if may_race and not self._has_quick_proof:
            head_start = min(max(cost / 2, _LEAST_HEAD_START), _MOST_HEAD_START)
        return max(head_start, _BEFORE_LONG_PROOF * cost) if cost > _LONG_PROOF else head_start

    @cached_property
    def _has_quick_proof(self) -> bool:
        """A minimum cut or a matching takes about as long as a search's first few sweeps."""
        couplings = self.model.couplings
        if gauge(couplings) is not None:
            return True
        return not self.model.h.any() and planar_embedding(couplings) is not None

    def is_settled(self, results: Iterable[Minimum | None], offset: float) -> bool:
        if (energy := self.record.energy) == math.inf:
            return False
        self.record.note(energy + offset)
        current_job().begin(f"lowest energy {energy + offset:.10g}", 0)
        is_met = self.target is not None and energy - self._rounding <= self.target - offset
        return is_met and (self.may_search or all(results))

    @cached_property
    def _rounding(self) -> float:
        sizes = np.abs(self.model.couplings.values).sum() / 2 + np.abs(self.model.h).sum()
        return _ROUNDING * float(sizes)

    def combine(self, parts: Sequence[Part], results: Sequence[Minimum], offset: float) -> Minimum:
        for part, result in zip(parts, results, strict=True):
            pool = self.record.pool(part)
            pool.add(result.states)
            if len(pool) < min(pool.size, 2 ** min(part.model.n, 62)):
                self.record.has_unranked = True
                with suppress(OutOfTime), overtime():
                    flood(pool)
        found = self.record.lowest(optimal=all(result.optimal for result in results))
        assert found, "every part has a state"
        return found

    def best_so_far(self) -> Minimum | None:
        found = self.record.lowest(optimal=False)
        return found and replace(found, method="interrupted")
