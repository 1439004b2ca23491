"""What a refusal says: the obstacle, the time needed if that was measured, and what to try."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ..core.errors import InputError, NotConverged, TimeLimitReached
from ..core.execution import OutOfTime, checkpoint, current_job, overtime
from ..core.results import Result
from ..core.solver import Outlook, Solver
from ..core.task import R, Task
from ..meanfield import theory
from .catalogue import APPROXIMATIONS, AUTOMATIC
from .contest import Contest

_IF_STUCK = "a lower beta, or minimize if the lowest state is what you need"
_QUICK_TO_PLAN = 10_000  # spins; a refusal must not be late for the sake of its advice


def out_of_time(
    outlooks: Sequence[Outlook], alternatives: Sequence[str] = (), result: Result | None = None
) -> TimeLimitReached:
    """``outlooks`` has an entry for each part that is not solved."""
    job = current_job()
    worst = max(
        outlooks, key=lambda outlook: outlook.seconds or 0, default=Outlook("it was cut short")
    )
    seconds = job.elapsed + sum(outlook.seconds or 0 for outlook in outlooks)
    is_known = [outlook.seconds is not None and not outlook.is_lower_bound for outlook in outlooks]
    if outlooks and all(is_known):
        estimate = f"At the pace measured so far, it would need about {_duration(seconds)}"
    elif worst.seconds:
        estimate = (
            "There is no estimate of the time that it would need; at the pace measured so far, its "
            f"next chance to pass would come after about {_duration(seconds)}"
        )
    else:
        estimate = "There is no estimate of the time that it would need"
    remedy = _IF_STUCK if worst.is_stuck else worst.remedy
    advice = "; ".join(filter(None, ["a larger time_limit", remedy, *alternatives]))
    return TimeLimitReached(
        f"not converged within the time limit of {job.time_limit:g} s: {worst.obstacle}. "
        f"{estimate}. Try {advice}",
        result,
    )


def _duration(seconds: float) -> str:
    return f"{float(f'{seconds:.2g}'):g} s"


def no_solver(contest: Contest[R], solvers: Sequence[Solver]) -> InputError | NotConverged:
    """Every solver has declined a part, or has given up on it."""
    only_exact = all(solver.is_exact for solver in solvers)
    # Otherwise the last to fail is the most general solver, whose reason is the one that counts.
    failures = contest.failures if only_exact else contest.failures[-1:]
    gave_up = any(isinstance(failure, NotConverged) for failure in failures)
    message = "; ".join(map(str, failures)) or "the method does not take this model"
    if only_exact and len(solvers) > 1 and not gave_up:
        size = contest.part.model.n
        message = f"a component of {size:,} spins is too large for an exact solve: {message}"
    if advice := alternatives([contest], solvers):
        message += f". Try {'; '.join(advice)}"
    return NotConverged(message) if gave_up else InputError(message)


def alternatives(
    contests: Sequence[Contest[R]], tried: Sequence[Solver], approximate: bool = False
) -> list[str]:
    """Methods that were not tried, and that take the parts of these contests."""
    tasks = [contest.task for contest in contests]
    advice = []
    with suppress(OutOfTime), overtime():
        if _first_to_take(tasks, [solver for solver in AUTOMATIC if solver not in tried]):
            advice.append("method='auto'")
        may_approximate = approximate and all(map(_may_be_approximated, tasks))
        if may_approximate and (solver := _first_to_take(tasks, APPROXIMATIONS)):
            advice.append(f"method={solver.name!r}, an approximation without an error bar")
    return advice


def _may_be_approximated(task: Task[R]) -> bool:
    """Mean-field theories fail in a glass, which sets in about where Onsager's reaction is 1."""
    if task.must_be_checked or not len(task.need.betas):
        return False
    return theory.reaction(task.model, float(task.need.betas[-1])) <= 1


def _first_to_take(tasks: Sequence[Task[R]], solvers: Sequence[Solver]) -> Solver | None:
    for solver in solvers if tasks else ():
        with suppress(InputError, NotConverged):
            if all(_takes(solver, task) for task in tasks):
                return solver
    return None


def _takes(solver: Solver, task: Task[R]) -> bool:
    checkpoint()
    model, need = task.model, task.need
    if not solver.takes(task) or solver.least_cost(model, need) == math.inf:
        return False
    return model.n > _QUICK_TO_PLAN or solver.cost(model, need) < math.inf
