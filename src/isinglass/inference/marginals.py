"""`marginals`.

Monte Carlo averages each spin's mean given its neighbours, which has the same expectation as the
spin and less noise (Rao–Blackwellisation).
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, Unpack

import numpy as np

from ..chains import rows, structure
from ..core import weights
from ..core.arguments import Array, real
from ..core.errors import InputError
from ..core.execution import checkpoint, parallel
from ..core.model import Ising
from ..core.results import Marginals
from ..core.solver import Solver
from ..core.task import Need, Part
from ..montecarlo.runs import Record, Runs, StatisticalTask, WeightedStates
from .verb import Options, answer, checked_beta, verb

_TYPICAL_VARIANCE = 0.2  # of a conditional mean; it sizes the first round
_LEAST_STATES, _MOST_STATES = 1024, 2**16  # in the first round
_LEAST_BUNDLES, _MOST_BUNDLES = 32, 256  # of runs, whose differences give the errors
_MOST_SUMS = 2**25  # over all bundles
_SLICES = 16  # of the bundles, for threads; it is fixed, so that workers change no sum
_SPINS_AT_ONCE, _LEAST_ROWS = 2**18, 4  # that are unpacked together, and stay in the cache
_SATURATED = 20.0  # a field whose tanh is 1 in any precision


@verb()
def marginals(
    model: Ising,
    beta: float = 1.0,
    *,
    tol: float = 0.01,
    pairs: Iterable[tuple[Hashable, Hashable]] | Literal["edges"] = (),
    **options: Unpack[Options],
) -> Marginals:
    """The mean of each spin under the Boltzmann law, and the correlations of some pairs.

    Parameters
    ----------
    model : Ising
        The model, whose fixed spins keep their values.
    beta : float, default 1
        The inverse temperature.
    tol : float, default 0.01
        The largest standard error to accept.
    pairs : sequence of pairs of labels, or "edges"
        The spins whose mean products are wanted; "edges" stands for ``model.edges``, in order.
    **options

    Returns
    -------
    Marginals
        ``mean`` and ``stderr`` by spin, and ``correlation`` and ``correlation_stderr`` by pair.
        A spin is +1 with probability ``(1 + mean) / 2``.

    Raises
    ------
    NotConverged
        If the method's checks have not passed by ``time_limit``, or clearly will not.

    Examples
    --------
    >>> marginals(Ising([[0, 1], [1, 0]], h=[1, 0]), pairs=[(0, 1)]).correlation.round(4)
    array([0.7616])
    """
    beta, tol = checked_beta(model, beta), real(tol, "tol", positive=True)
    return answer(MarginalsTask(model, beta, tol, _positions(model, pairs)), options)


def _positions(model: Ising, pairs: Iterable[tuple[Hashable, Hashable]] | str) -> Array:
    if not isinstance(pairs, str):
        return model.index_pairs(pairs)
    if pairs != "edges":
        raise InputError(f"pairs is {pairs!r}; give 'edges', or a sequence of pairs of labels")
    return np.column_stack(model.edges[:2]).astype(np.int64)


@dataclass(frozen=True)
class MarginalsTask(StatisticalTask[Marginals]):
    """``pairs`` holds positions."""

    model: Ising
    beta: float
    tol: float
    pairs: Array
    share: float = 1.0

    @cached_property
    def need(self) -> Need:
        states = min(max(_TYPICAL_VARIANCE / self.tol / self.tol, _LEAST_STATES), _MOST_STATES)
        betas = np.array([self.beta])
        return Need("marginals", betas, int(states), self.tol, self.pairs, self.share)

    def _ends_in(self, part: Part) -> Array:
        """For each pair of two different spins, how many lie in the part."""
        if not len(self.pairs):
            return self.pairs[:, 0]
        return np.isin(self.pairs, part.sites).sum(axis=1) * (self.pairs[:, 0] != self.pairs[:, 1])

    def restrict(self, part: Part) -> Self:
        ends = self._ends_in(part)
        pairs = np.searchsorted(part.sites, self.pairs[ends == 2])
        # A correlation across two parts is a product of two means, and has the errors of both.
        tol = self.tol / math.sqrt(2) if part.share < 1 and (ends == 1).any() else self.tol
        return replace(self, model=part.model, tol=tol, pairs=pairs, share=part.share)

    def ask(self, solver: Solver, rng: np.random.Generator) -> Marginals:
        return solver.marginals(self.model, self.beta, self.pairs)

    def estimate(self, runs: Runs[Record], rng: np.random.Generator) -> tuple[Marginals, float]:
        n, (states,) = self.model.n, runs.states
        is_zero = self._vanish_by_symmetry()
        mean, error = np.zeros((2, len(is_zero)))
        if not is_zero.all():
            mean, error = self._averages(states)
            mean[is_zero] = error[is_zero] = 0
        result = Marginals(
            mean=mean[:n],
            stderr=error[:n],
            correlation=mean[n:],
            correlation_stderr=error[n:],
            beta=self.beta,
            labels=range(n),
        )
        return result, float(error.max(initial=0) / self.tol) ** 2

    def _vanish_by_symmetry(self) -> Array:
        """For each spin and then each pair: whether flipping a field-free component negates it."""
        symmetric = structure.symmetric_sites(self.model)
        components, (i, j) = self.model.couplings.components, self.pairs.T
        return np.append(
            symmetric, (symmetric[i] | symmetric[j]) & (components[i] != components[j])
        )

    def _averages(self, states: WeightedStates) -> tuple[Array, Array]:
        """The means of the spins and then of the pairs, and their errors."""
        n_runs, per_run, _ = states.packed.shape
        width = self.model.n + len(self.pairs)
        n_bundles = min(n_runs, max(_LEAST_BUNDLES, min(_MOST_BUNDLES, _MOST_SUMS // width)))
        bundle = np.arange(n_runs) * n_bundles // n_runs
        run_weights = weights.normalised(states.log_weights)
        bundle_weights = np.bincount(bundle, run_weights)
        within = run_weights / np.maximum(bundle_weights, np.finfo(float).tiny)[bundle]
        packed = states.packed.reshape(n_runs * per_run, -1)
        state_bundle, state_weights = bundle.repeat(per_run), within.repeat(per_run) / per_run
        sums = np.zeros((n_bundles, width))

        def add_slice(number: int) -> None:
            members = np.flatnonzero(state_bundle * _SLICES // n_bundles == number)
            step = max(_LEAST_ROWS, _SPINS_AT_ONCE // width)
            for start in range(0, len(members), step):
                own = members[start : start + step]
                bundles = np.unique(state_bundle[own])
                shares = (bundles[:, None] == state_bundle[own]) * state_weights[own]
                sums[bundles] += shares @ self._conditional_means(packed[own])
                checkpoint()

        parallel(add_slice, range(_SLICES))
        mean, error = weights.weighted_mean(sums, bundle_weights)
        unseen = weights.UNSEEN / (per_run * weights.effective_runs(run_weights))
        return mean, np.hypot(error, max(unseen, min(1 / self.need.states, self.tol / 2)))

    def _conditional_means(self, packed: Array) -> Array:
        i, j = self.pairs.T
        x = np.asfortranarray(rows.unpack(packed, self.model.n), np.float64)
        fields = self.model.local_fields(x)
        fields *= self.beta
        # Single precision is much quicker, and far finer than any error bar.
        means = np.tanh(fields.clip(-_SATURATED, _SATURATED, out=fields), dtype=np.float32)
        if not len(i):
            return means
        products = (means[:, i] * x[:, j] + x[:, i] * means[:, j]) / 2
        return np.hstack([means, products])

    def combine(
        self, parts: Sequence[Part], results: Sequence[Marginals], offset: float
    ) -> Marginals:
        mean, error = self.model.pinned.astype(float), np.zeros(self.model.n)
        for part, result in zip(parts, results, strict=True):
            mean[part.sites] = result.mean
            error[part.sites] = 0 if result.stderr is None else result.stderr
        i, j = self.pairs.T
        correlation = np.where(i == j, 1.0, mean[i] * mean[j])  # as it is across two parts
        pair_error = np.hypot(error[i] * mean[j], mean[i] * error[j]) * (i != j)
        for part, result in zip(parts, results, strict=True):
            inside = self._ends_in(part) == 2
            correlation[inside] = result.correlation
            pair_error[inside] = (
                0 if result.correlation_stderr is None else result.correlation_stderr
            )
        has_errors = all(result.stderr is not None for result in results)
        return Marginals(
            mean=mean,
            stderr=error if has_errors else None,
            correlation=correlation,
            correlation_stderr=pair_error if has_errors else None,
            beta=self.beta,
            labels=self.model.labels,
        )
