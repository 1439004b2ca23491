"""What some runs say of the law at one beta, and how a mode that they lack is reported."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ...core.arguments import Array
from ..runs import WeightedStates

DEFAULT_GAP = 4  # where the chains do not decorrelate at all


@dataclass(frozen=True, kw_only=True)
class Claim:
    beta: float
    states: WeightedStates
    log_z: Array
    """Each run's estimate."""
    gap: int | None
    """The sweeps over which single chains decorrelate. Without it, log Z is reliable instead."""
    resolution: float
    """The least probability that would show in the answer."""
    is_stuck: bool
    """Whether the runs fail their own checks, so that any second mode may be worth weighing."""
    has_cluster_moves: bool = True
    """Whether the runs make them. If not, a mode that such a move would leave is still a mode."""


class Remedy(Enum):
    WEIGH = auto()
    """Weigh the mode against the sampled ones."""
    REPLACE = auto()
    """The sampled modes are too many to weigh, but negligible beside this one."""
    RUN_LONGER = auto()
    """Neither can be weighed, so the method must find the mode by itself."""


class Missed(NamedTuple):
    """A mode that the runs lack: the ``sites`` on which it differs from theirs."""

    beta: float
    states: Array
    """A state in it, and one in each other mode of those sites that may matter."""
    sites: Array
    core: Array
    """Those of the sites that differ clearly; the others only follow them."""
    chance: float
    """A rough estimate of its probability."""
    remedy: Remedy
