"""`fit`: checks the arguments, chooses the edges, estimates the model and reports on it."""

from __future__ import annotations

from typing import Literal, Unpack

import numpy as np
from scipy import sparse

from ..core.arguments import Array, count, real
from ..core.errors import InputError
from ..core.execution import log
from ..core.model import Ising
from ..inference.method_names import methods_of
from ..inference.verb import Options, random_of, verb
from . import lasso, likelihood, refit
from .data import BinaryData, Data, checked_data
from .machine import trained_machine
from .missing import Imputation
from .network import Graph, Network, all_edges, given_edges
from .result import Fit
from .uncertainty import Estimate

_MOST_DENSE_SPINS = 4096  # a dense J of this size takes 134 MB


@verb(without=("executor",))
def fit(
    data: Data,
    *,
    penalty: float | Literal["auto"] = "auto",
    graph: Graph | None = None,
    hidden: int = 0,
    **options: Unpack[Options],
) -> Fit:
    """Fit an Ising model to binary data: choose its edges, and estimate its couplings and fields.

    Parameters
    ----------
    data : array, DataFrame or BinaryData
        A row for each observation, and a column for each spin. The values are ±1, 0 and 1,
        booleans, or words such as yes and no. NaN, None or a mask marks a missing entry.
    penalty : "auto" or float, default "auto"
        The L1 penalty that chooses the edges, on the scale of a correlation; 0 keeps them all.
        "auto" takes the one with the lowest extended BIC, and then drops any edge that does not
        lower that criterion. The couplings are always refitted without the penalty.
    graph : pairs of labels, adjacency matrix, NetworkX graph or Ising, optional
        The edges, which are then not chosen.
    hidden : int, default 0
        With this many hidden spins, train a restricted Boltzmann machine. They follow the data's
        columns in the model, and are named "hidden 0" and so on if the columns have names.
    **options

    Returns
    -------
    Fit
        ``model``, the standard errors ``stderr`` and ``field_stderr``, and ``penalty``.
        ``diagnostics["constant"]`` lists the constant columns, and ``diagnostics["separated"]``
        the edges that only a weak prior keeps finite. Both are also logged as warnings.

    Raises
    ------
    InputError
        If a value is not binary, or a column has no values.
    NotConverged
        If the fit has not settled by ``time_limit``, or the likelihood's moments do not match.

    Examples
    --------
    >>> rows = 40 * [[1, 1, 0], [0, 0, 0], [1, 1, 1], [0, 0, 1]] + 10 * [[1, 0, 0], [0, 1, 1]]
    >>> [(i, j, round(J, 2), round(error, 2)) for i, j, J, error in fit(rows).edges()]
    [(0, 1, 1.03, 0.12)]
    """
    method, rng = _checked_method(options["method"]), random_of(options)
    strength, hidden = _checked_penalty(penalty), count(hidden, "hidden", least=0)
    if graph is not None and strength:
        raise InputError("graph fixes the edges and penalty chooses them; give only one of the two")
    if hidden and (graph is not None or strength or method == "pseudo-likelihood"):
        raise InputError(
            "hidden units are each coupled to every column, and trained by the likelihood; leave "
            "out graph, penalty and method"
        )
    data = checked_data(data)
    if hidden:
        return Fit(
            model=trained_machine(data, hidden, rng),
            stderr=None,
            field_stderr=None,
            penalty=0.0,
            method="likelihood",
            diagnostics=_notes(data),
        )
    imputation = Imputation(data, rng)
    found, used = _pseudo_likelihood(data, imputation, strength, graph)
    if method != "likelihood":
        return _result(data, found, used, "pseudo-likelihood")
    may_add_edges = strength is None and graph is None
    found, gradients = _likelihood(imputation, found, may_add_edges, rng)
    return _result(data, found, used, method, gradients=gradients)


def _checked_method(method: object) -> str:
    names = methods_of("fit")
    name = str(method).lower().replace("_", "-").replace("pseudolikelihood", "pseudo-likelihood")
    if name not in names:
        raise InputError(f"the method {method!r} does not apply; choose from {', '.join(names)}")
    return name


def _checked_penalty(penalty: float | str) -> float | None:
    """None stands for "auto"."""
    if not isinstance(penalty, str):
        return real(penalty, "penalty", least=0)
    if penalty.lower() != "auto":
        raise InputError(f"penalty is {penalty!r}; it must be 'auto' or a number from 0")
    return None


def _pseudo_likelihood(
    data: BinaryData, imputation: Imputation, penalty: float | None, graph: Graph | None
) -> tuple[Estimate, float]:
    start, table = Network.independent(data), imputation.table
    if graph is not None or penalty == 0:
        keys = all_edges(data) if graph is None else given_edges(graph, data)
        return refit.estimate(imputation, start.on(keys)), 0.0

    def choose() -> lasso.Point:
        if penalty is None:
            return lasso.by_extended_bic(table, start)
        return lasso.at_penalty(table, start, penalty)

    chosen = choose()
    if imputation.is_needed:  # the gaps were filled without any couplings, which blurs the edges
        refit.refit(imputation, chosen.network)  # fills them again
        chosen = choose()
    if penalty is not None:
        return refit.estimate(imputation, chosen.network), penalty
    cost = lasso.edge_cost(table.rows, table.n)
    return refit.pruned(imputation, chosen.network, cost), chosen.penalty


def _likelihood(
    imputation: Imputation, start: Estimate, may_add_edges: bool, rng: np.random.Generator
) -> tuple[Estimate, str]:
    """The errors are the pseudo-likelihood's, which the likelihood's can only fall below."""
    network, gradients = likelihood.maximum_likelihood(imputation, start.network, rng)
    while may_add_edges and len(missed := likelihood.missed_pairs(imputation, network, rng)):
        network = network.on(np.union1d(network.keys, missed))
        network, gradients = likelihood.maximum_likelihood(imputation, network, rng)
    if len(network.keys) > len(start.network.keys):
        start = refit.estimate(imputation, network)
    return start._replace(network=network), gradients


def _result(data: BinaryData, found: Estimate, penalty: float, method: str, **notes: object) -> Fit:
    network, errors = found.network, np.sqrt(found.variances)

    def matrix(by_edge: Array) -> Array | sparse.csr_array:
        stored = network.matrix(by_edge)
        return stored.toarray() if data.n <= _MOST_DENSE_SPINS else stored

    model = Ising(matrix(network.couplings), network.fields, labels=data.labels)
    i, j = (ends[found.is_unbounded] for ends in network.ends)
    separated = [(data.labels[a], data.labels[b]) for a, b in zip(i, j, strict=True)]
    if separated:
        log.warning(
            "some of these columns predict others without exception, or nearly so, and only a weak "
            "prior keeps their couplings finite: %s",
            data.named(np.union1d(i, j)),
        )
    return Fit(
        model=model.replace(units=data.units),
        stderr=matrix(errors[data.n :]),
        field_stderr=errors[: data.n],
        penalty=penalty,
        method=method,
        diagnostics=_notes(data) | {"separated": separated} | notes,
    )


def _notes(data: BinaryData) -> dict[str, object]:
    constant = np.flatnonzero(data.is_constant)
    if len(constant):
        log.warning(
            "these columns are constant, so they say nothing about couplings: %s",
            data.named(constant),
        )
    return {
        "rows": len(data.spins),
        "missing": data.n_missing,
        "constant": [data.labels[k] for k in constant.tolist()],
    }
