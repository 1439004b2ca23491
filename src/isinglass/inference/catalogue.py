"""The solvers that the package has, and what ``method=`` may say."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import TypeAlias

from ..core.errors import InputError
from ..core.solver import Solver
from ..core.task import R, Task
from ..exact.elimination import Elimination
from ..exact.enumeration import Enumeration
from ..exact.kacward import KacWard
from ..exact.matching import PlanarMatching
from ..exact.mincut import MinimumCut
from ..exact.thirds import ProductEnumeration
from ..meanfield import AMP, TAP, BeliefPropagation, Localization
from ..meanfield.loop_series import LoopSeries
from ..montecarlo.annealing import Annealing
from ..montecarlo.glauber import GlauberAnnealing
from ..montecarlo.population import Population
from ..montecarlo.solver import MonteCarlo
from ..montecarlo.tempering import Tempering
from ..search.hopping import BasinHopping
from ..search.portfolio import Portfolio
from ..search.recombination import Recombination
from ..search.tabu import TabuSearch
from ..search.winners import GoWithTheWinners
from ..tensor.solver import TensorNetwork

Method: TypeAlias = str | Solver | Sequence[str | Solver]
"""The name of a solver or of a family, a solver with its settings, or several that compete."""

AUTOMATIC: tuple[Solver, ...] = (
    Enumeration(),
    ProductEnumeration(),
    Elimination(),
    KacWard(),
    MinimumCut(),
    PlanarMatching(),
    TensorNetwork(),
    MonteCarlo(),
    Portfolio(),
)
"""What "auto" chooses from. Each is exact, or checks its answer."""

APPROXIMATIONS: tuple[Solver, ...] = (LoopSeries(), TAP(), AMP(), BeliefPropagation())
"""Quick, without error bars, and so never chosen by "auto". A refusal suggests one that applies."""

_CHECKED: tuple[Solver, ...] = (*AUTOMATIC, Annealing(), Population(), Tempering())
SOLVERS: tuple[Solver, ...] = (*_CHECKED, *APPROXIMATIONS, GlauberAnnealing(), Localization())
SOLVERS += GoWithTheWinners(), Recombination(), BasinHopping(), TabuSearch()


def _plain(name: str) -> str:
    return name.lower().replace("_", "-").replace("–", "-")


def named(name: str, known: Sequence[Solver] = SOLVERS) -> list[Solver]:
    """The solvers that have this name, or belong to the family that has it."""
    if (name := _plain(name)) == "auto":
        automatic = set(map(id, AUTOMATIC))
        return [solver for solver in known if id(solver) in automatic]
    return [solver for solver in known if name and name in (_plain(solver.name), solver.family)]


def solvers_for(method: Method, task: Task[R], others: Sequence[str] = ()) -> list[Solver]:
    """The solvers that ``method`` stands for, of those that take the task.

    ``others`` are names that the verb handles itself, for the message about an unknown one.
    """
    known = [
        solver for solver in (_CHECKED if task.must_be_checked else SOLVERS) if solver.takes(task)
    ]
    solvers: list[Solver] = []
    for entry in method if isinstance(method, list | tuple) and method else [method]:
        if isinstance(entry, Solver):
            is_barred = type(entry) in map(type, SOLVERS) and type(entry) not in map(type, known)
            found = [entry] if entry.takes(task) and not is_barred else []
        else:
            found = named(entry, known) if isinstance(entry, str) else []
        if not found:
            raise unknown_method(entry, known, others)
        solvers += found
    return solvers


def unknown_method(
    method: object, known: Sequence[Solver], others: Sequence[str] = ()
) -> InputError:
    names = dict.fromkeys(["auto", *(solver.family or solver.name for solver in known), *others])
    return InputError(f"the method {method!r} does not apply here; choose from {', '.join(names)}")


def configured(
    name: str, settings: Mapping[str, object], known: Sequence[Solver] = SOLVERS
) -> Method:
    """The method of this name, with some of its settings changed."""
    solvers = named(name, known)
    if not settings or (not solvers and _plain(name) != "auto"):
        return name  # the verb lists the names that it takes
    solver = solvers[0] if len(solvers) == 1 else None
    names: list[str] = [field.name for field in fields(solver)] if is_dataclass(solver) else []
    if unknown := sorted(set(settings) - set(names)):
        has = f"its settings are {', '.join(names)}" if names else "it has no settings"
        raise InputError(f"the method {name!r} has no setting {unknown[0]!r}; {has}")
    return replace(solver, **settings)  # type: ignore[type-var, return-value]
