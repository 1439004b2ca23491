"""A dimod sampler, with the parameters of dwave-samplers' ``SimulatedAnnealingSampler``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter_ns
from types import EllipsisType
from typing import TYPE_CHECKING

import numpy as np

from ..core.arguments import Array, beta_array, count, generator
from ..core.errors import InputError, import_extra
from ..core.execution import overtime, running
from ..core.model import Ising
from ..inference.sample import sample
from ..inference.verb import Options
from ..search.reads import Annealer, Runs, fitted_range, reads
from .dimod import from_dimod

if TYPE_CHECKING:
    import dimod
    from dimod.core.initialized import InitialStateGenerator
    from dimod.typing import SamplesLike
else:
    dimod = import_extra("dimod", "dimod")

_SWEEPS = 1000  # dwave-samplers' default
_SCHEDULE_TYPES = "linear", "geometric", "custom"
_PARAMETERS = [
    *("beta_range", "num_reads", "num_sweeps", "num_sweeps_per_beta", "beta_schedule_type", "seed"),
    *("interrupt_function", "beta_schedule", "initial_states", "initial_states_generator"),
    *("randomize_order", "proposal_acceptance_criteria", "beta", "workers", "time_limit", "device"),
]


class IsinglassSampler(dimod.Sampler, dimod.Initialized):
    """Stands in for ``SimulatedAnnealingSampler``, and gives true Boltzmann samples on request.

    Examples
    --------
    >>> found = IsinglassSampler().sample_ising({"a": 1.0}, {("a", "b"): -1.0}, seed=0)
    >>> float(found.first.energy)
    -2.0
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        """The keywords of `sample`, each with the properties that describe it."""
        described = {"beta_schedule_type": ["beta_schedule_options"]}
        return {name: described.get(name, []) for name in _PARAMETERS}

    @property
    def properties(self) -> dict[str, tuple[str, ...]]:
        """The choices of ``beta_schedule_type``."""
        return {"beta_schedule_options": _SCHEDULE_TYPES}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        beta_range: Sequence[float] | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str | None = None,
        seed: int | None = None,
        interrupt_function: Callable[[], object] | None = None,
        beta_schedule: Sequence[float] | None = None,
        initial_states: SamplesLike | None = None,
        initial_states_generator: InitialStateGenerator = "random",
        randomize_order: bool = False,
        proposal_acceptance_criteria: str | None = None,
        *,
        beta: float | None = None,
        workers: int | None = None,
        time_limit: float | EllipsisType | None = ...,
        device: str = "cpu",
        **unknown: object,
    ) -> dimod.SampleSet:
        """Anneal a binary quadratic model, or draw from its Boltzmann law.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
            Of either vartype.
        beta_range : (float, float), optional
            The first and last inverse temperature. Without it or a ``beta_schedule``, the range is
            fitted to the model, and each read ends in a local minimum.
        num_reads : int, optional
            The number of independent runs; by default one for each initial state, or one.
        num_sweeps : int, optional
            The sweeps of each run; 1000 by default.
        num_sweeps_per_beta : int
        beta_schedule_type : {"geometric", "linear", "custom"}, optional
            How the betas are spaced over the range; geometrically by default.
        seed : int, optional
        interrupt_function : callable, optional
            Is called without arguments for each finished read, and ends the call by returning True.
        beta_schedule : sequence of float, optional
            Each beta in turn, in place of a range.
        initial_states : samples-like, optional
            Where the runs start. With a fitted range they are warmed only a little, and no read is
            higher than its start.
        initial_states_generator : {"random", "tile", "none"}
            What to do if there are fewer initial states than reads.
        randomize_order : bool
            Update spins at random, and not in turn. This is several times slower.
        proposal_acceptance_criteria : {"Metropolis", "Gibbs"}, optional
            By default the two take turns, since Metropolis' rule alone can flip spins in step.
        beta : float, optional
            Return checked Boltzmann draws, as `isinglass.sample` makes them, and do not anneal.
        workers, device
            As for `isinglass.sample`.
        time_limit : float or None, optional
            Seconds. Annealing has no limit by default; at the limit it returns the finished reads,
            or else one that is cooled in a hurry. With ``beta``, it is as for `isinglass.sample`.

        Returns
        -------
        dimod.SampleSet
            Its ``info`` has the ``seed``, and the ``timing`` in nanoseconds. Annealing adds the
            ``beta_range``, the ``beta_schedule_type``, and whether it was ``interrupted``.

        Raises
        ------
        InputError
            If a parameter is out of range, or contradicts another.
        NotConverged
            With ``beta``, if the draws fail their checks within the time limit.
        """
        began = perf_counter_ns()
        self.remove_unknown_kwargs(**unknown)
        model = from_dimod(bqm)
        rng, seed = generator(seed)
        num_reads = None if num_reads is None else count(num_reads, "num_reads")
        if beta is not None:
            if beta_range is not None or beta_schedule is not None:
                raise InputError("give beta for Boltzmann samples, or a schedule; not both")
            options = Options(rng=rng, workers=workers, device=device)
            if time_limit is not ...:
                options["time_limit"] = time_limit
            prepared = perf_counter_ns()
            drawn = sample(model, beta, n_samples=num_reads or 1, **options)
            info = {name: getattr(drawn, name) for name in ("beta", "method", "effective_size")}
            info["seed"] = seed
            return _sample_set(bqm, model, drawn.spins, info, began, prepared, run=drawn.run)

        if interrupt_function is not None and not callable(interrupt_function):
            raise InputError("interrupt_function must be a function that takes no arguments")
        schedule = _Schedule(
            beta_schedule_type, beta_range, beta_schedule, num_sweeps, num_sweeps_per_beta
        )
        rule = _rule(proposal_acceptance_criteria)
        starts = self._starts(bqm, initial_states, initial_states_generator, num_reads)
        num_reads = num_reads or len(starts) or 1

        def runs(number: int, starts: Array | None) -> Runs:
            with overtime(np.inf):  # even a read that is cooled in a hurry needs its schedule
                betas = schedule.betas(model, reheats=starts is not None)
            polishes = schedule.is_fitted and len(betas) > 0
            return Runs(Annealer(model, betas, rule, randomize_order, polishes), number, starts)

        limit = None if time_limit is ... else time_limit
        with running(workers=workers, time_limit=limit, device=device):
            groups = [runs(len(starts), starts)] if len(starts) else []
            if num_reads > len(starts):
                groups.append(runs(num_reads - len(starts), None))
            prepared = perf_counter_ns()
            spins, is_interrupted = reads(groups, rng, interrupt_function)
        info = schedule.description(groups[-1].annealer.betas)
        info |= {"seed": seed, "interrupted": is_interrupted}
        return _sample_set(bqm, model, spins, info, began, prepared)

    def _starts(
        self,
        bqm: dimod.BinaryQuadraticModel,
        given: SamplesLike | None,
        expansion: InitialStateGenerator,
        num_reads: int | None,
    ) -> Array:
        """The states that the user has given, as spins; the other reads start at random."""
        if given is None:
            return np.zeros((0, bqm.num_variables), np.int8)
        try:
            wanted = None if expansion == "random" else num_reads
            states = self.parse_initial_states(bqm, given, expansion, wanted).initial_states
        except ValueError as error:
            raise InputError(f"initial_states do not fit: {error}") from None
        columns = [states.variables.index(label) for label in bqm.variables]
        return np.where(states.record.sample[:num_reads, columns] > 0, np.int8(1), np.int8(-1))


def _rule(criteria: str | None) -> str | None:
    rule = None if criteria is None else str(criteria).lower()
    if rule not in (None, "metropolis", "gibbs"):
        raise InputError("proposal_acceptance_criteria must be Metropolis or Gibbs")
    return rule


@dataclass(frozen=True)
class _Schedule:
    """The parameters that say which betas the sweeps have."""

    kind: str | None
    ends: Sequence[float] | None
    steps: Sequence[float] | None
    sweeps: int | None
    repeats: int

    @property
    def is_fitted(self) -> bool:
        return self.ends is None and self.steps is None

    def betas(self, model: Ising, *, reheats: bool) -> Array:
        repeats = count(self.repeats, "num_sweeps_per_beta")
        if self.kind not in (None, *_SCHEDULE_TYPES):
            raise InputError(f"beta_schedule_type must be one of {', '.join(_SCHEDULE_TYPES)}")
        if self.steps is not None:
            betas = beta_array(self.steps, "beta_schedule").ravel().repeat(repeats)
            if self.sweeps not in (None, len(betas)):
                raise InputError(
                    f"num_sweeps is {self.sweeps}, but the beta_schedule makes {len(betas)} sweeps"
                )
            return betas
        if self.kind == "custom":
            raise InputError("a custom beta_schedule_type needs a beta_schedule")
        sweeps = count(_SWEEPS if self.sweeps is None else self.sweeps, "num_sweeps", least=0)
        if sweeps % repeats:
            raise InputError("num_sweeps must be a multiple of num_sweeps_per_beta")
        first, last = fitted_range(model, reheats=reheats) if self.is_fitted else self._range()
        spacing = np.linspace if self.kind == "linear" else np.geomspace
        backwards = spacing(last, first, sweeps // repeats)  # so that a single step is the last
        return backwards[::-1].repeat(repeats)

    def _range(self) -> tuple[float, float]:
        ends = beta_array(np.asarray(self.ends), "beta_range")
        if ends.shape != (2,) or not (self.kind == "linear" or ends.all()):
            raise InputError("beta_range must be two numbers, positive for a geometric schedule")
        return ends[0], ends[1]

    def description(self, betas: Array) -> dict[str, object]:
        ends = betas[[0, -1]].tolist() if len(betas) else []
        kind = (self.kind or "geometric") if self.steps is None else "custom"
        return {"beta_range": ends if self.ends is None else self.ends, "beta_schedule_type": kind}


class _Timing(dict[str, int]):
    """All timings are equal, so that the sample sets of one seed are."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Timing) or super().__eq__(other)

    __hash__ = None


def _sample_set(
    bqm: dimod.BinaryQuadraticModel,
    model: Ising,
    spins: Array,
    info: dict[str, object],
    began: int,
    prepared: int,
    **vectors: Array,
) -> dimod.SampleSet:
    """The call ``began`` at one time, and was ``prepared`` to sample at another."""
    sampled = perf_counter_ns()
    values = spins if bqm.vartype is dimod.SPIN else (spins > 0).view(np.int8)
    energies = model.interaction(spins) + model.offset
    found = dimod.SampleSet.from_samples(
        (values, list(model.labels)), bqm.vartype, energies, info, **vectors
    )
    found.info["timing"] = _Timing(
        preprocessing_ns=prepared - began,
        sampling_ns=sampled - prepared,
        postprocessing_ns=perf_counter_ns() - sampled,
    )
    return found
