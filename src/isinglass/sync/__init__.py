"""Hidden signs from noisy comparisons."""

from .comparisons import Comparisons
from .instances import planted, score
from .multiscale import Multiscale, Renormalized, renormalized
from .result import Synchronization
from .side import SideInformation
from .verb import synchronize

__all__ = [
    "Comparisons",
    "Multiscale",
    "Renormalized",
    "SideInformation",
    "Synchronization",
    "planted",
    "renormalized",
    "score",
    "synchronize",
]
