"""Checked samples, log Z, marginals, ground states and hidden signs for Ising models.

Names are imported on first use, so that ``import isinglass`` and ``--help`` stay quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import models as models
    from .chains import Chains as Chains
    from .core.errors import InputError as InputError
    from .core.errors import NotConverged as NotConverged
    from .core.model import Ising as Ising

__version__ = "0.1.0"

_HOMES = {
    "core.errors": "InputError NotConverged",
    "core.model": "Ising",
    "core.results": "Check LogPartition LogProbability Marginals Minimum Observables Samples",
    "chains": "Chains",
    "montecarlo.annealing": "Annealing",
    "montecarlo.population": "Population",
    "montecarlo.tempering": "Tempering",
    "montecarlo.glauber": "GlauberAnnealing",
    "inference.verbs": "log_partition marginals sample",
    "inference.minimize": "minimize",
    "inference.observables": "observables",
    "inference.probability": "log_probability",
    "meanfield": "AMP BeliefPropagation Localization TAP",
    "inference.check": "check",
    "sync": "Comparisons Multiscale Synchronization synchronize",
    "formats": "read write",
    "formats.comparisons": "read_comparisons write_comparisons",
    "interop.dimod": "from_dimod to_dimod",
    "interop.networkx": "from_networkx",
    "interop.sampler": "IsinglassSampler",
}
_MODULES = ["meanfield", "mixing", "models", "plots", "study", "sync"]
_HOME = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = [name for name in [*_HOME, *_MODULES] if name != "IsinglassSampler"]  # needs an extra


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _HOME:
        raise AttributeError(f"module 'isinglass' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f".{_HOME[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOME, *_MODULES])
