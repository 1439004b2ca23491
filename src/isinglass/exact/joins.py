"""The lightest set of edges that meets given nodes an odd number of times, and all others evenly.

Edmonds and Johnson (1973) reduce such a T-join to a perfect matching, which PyMatching finds
(Higgott and Gidney 2025). On the dual of a planar graph, with the frustrated faces as the odd
nodes, it is the lightest set of couplings that a state must break.

PyMatching keeps the interpreter's lock, and now and then takes a hundred times longer than usual.
So all but small graphs are matched in another process, which the time limit and Ctrl-C can end.
"""

import importlib
import mmap
import os
import signal
import sys
import time
import warnings
from importlib.util import find_spec

import numpy as np
from scipy import sparse

from ..core.arguments import Array
from ..core.errors import InputError, NotConverged
from ..core.execution import await_result, checkpoint
from ..core.processes import process_pool

BOUNDARY = -1
"""A node that may be met any number of times. The more edges it has, the quicker the matching."""
MAX_WEIGHT = 2**24 - 1
"""PyMatching keeps whole weights up to this, and rounds any others to as many levels."""
COST_PER_EDGE = 3.3e3

_MOST_IN_PROCESS = 10_000  # edges, which take well under a second at worst
_POLL_SECONDS = 0.002


def has_pymatching() -> bool:
    return find_spec("pymatching") is not None


def require_pymatching() -> None:
    if not has_pymatching():
        raise InputError(
            "matching needs PyMatching, which has no wheel for this platform; install a C++ "
            "compiler and run pip install pymatching, or use method='auto'"
        )


def lightest_join(ends: Array, weights: Array, is_odd: Array) -> Array:
    """Whether each edge is in the join.

    Edge k links the nodes ``ends[k]``, each a position in ``is_odd`` or `BOUNDARY`, and has a
    weight from 0 to `MAX_WEIGHT`. Parallel edges and loops are allowed.
    """
    chosen = np.zeros(len(ends), bool)
    if not is_odd.any():
        return chosen
    is_link = ends[:, 0] != ends[:, 1]
    problem = ends[is_link], _with_ties_broken(weights[is_link].astype(np.float64)), is_odd
    if len(ends) <= _MOST_IN_PROCESS:
        chosen[is_link] = _match(*problem)
    elif sys.platform == "linux":
        chosen[is_link] = _match_in_fork(*problem)
    else:
        with process_pool(1) as pool:
            chosen[is_link] = await_result(pool.submit(_match, *problem))
    checkpoint(COST_PER_EDGE * len(ends))
    return chosen


def _with_ties_broken(weights: Array) -> Array:
    """Small whole weights, scaled up, plus noise whose sum is less than one of their steps.

    With all its ties, a fully frustrated lattice takes PyMatching a time quadratic in its size.
    """
    step = MAX_WEIGHT // (weights.max() + 1)
    if step < 2 * len(weights) or (weights != np.rint(weights)).any():
        return weights
    noise = np.random.default_rng(0).integers(step // len(weights), size=len(weights))
    return step * weights + noise


def _match(ends: Array, weights: Array, is_odd: Array) -> Array:
    import pymatching

    is_inner = ends != BOUNDARY
    bounds = np.append(0, is_inner.sum(axis=1).cumsum())
    entries = np.ones(bounds[-1], np.uint8), ends[is_inner], bounds
    incidence = sparse.csc_matrix(entries, shape=(len(is_odd), len(ends)))
    graph = pymatching.Matching.from_check_matrix(incidence, weights=weights)
    return graph.decode(is_odd.astype(np.uint8)).astype(bool)


def _match_in_fork(ends: Array, weights: Array, is_odd: Array) -> Array:
    """A fork starts in milliseconds; a new interpreter needs as long as a 256 × 256 matching."""
    importlib.import_module("pymatching")
    chosen = np.frombuffer(mmap.mmap(-1, len(ends)), bool)
    # Python warns of forks beside other threads, whose locks this child has no use for.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            chosen[:] = _match(ends, weights, is_odd)
            os._exit(0)
        finally:
            os._exit(1)
    ended = 0
    try:
        while not ended:
            time.sleep(_POLL_SECONDS)
            checkpoint()
            ended, status = os.waitpid(child, os.WNOHANG)
    finally:
        if not ended:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if status:
        raise NotConverged("the process of the matching has died, most likely for lack of memory")
    return chosen
