"""Thermal averages of many instances at once, each from a few replicas of a tempering ladder.

An average over disorder needs little precision from any one instance, but it needs all of them to
be in equilibrium, and the time that this takes varies between them by orders of magnitude. So each
instance runs for twice as long, again and again, until its chains are seen to have forgotten the
states that they had halfway (the spin autocorrelation, which a stuck chain keeps for ever). It is
measured only after that, so the decision to stop cannot select its values.
"""

import numpy as np

from ..chains.ladders import Ladders
from ..core.arguments import Array
from ..inference import overlaps
from .records import Columns

SWEEPS_PER_STEP = 8  # swaps and energies cost about two sweeps
_FIRST_STEPS = 32  # twice this is a dozen relaxation times of a hot lattice's energy
_LOOKS = 16  # at the autocorrelation, in the second half of a doubling
# The autocorrelation that passes is this over the root of the number of chains: 0.15 for all 64.
_MOST_AUTOCORRELATION = 1.2
_STEPS_PER_SNAPSHOT = 32  # a snapshot of the overlaps costs about a dozen steps
_FEWEST_SNAPSHOTS, _MOST_SNAPSHOTS = 16, 64


def averages(
    ladders: Ladders, rungs: Array, meter: overlaps.OverlapMeter, most_cost: float
) -> list[Columns | None]:
    """For each instance, its averages at these rungs, or None if they would cost too much."""
    found: list[Columns | None] = [None] * len(ladders)
    running = np.arange(len(ladders))
    is_settled = np.zeros(len(ladders), bool)
    ladders.advance(_FIRST_STEPS)
    while True:
        # Each pass doubles the steps: one half measures the settled, and one tests the others.
        half, settled = ladders.steps // 2, np.flatnonzero(is_settled)
        ladders.mark()
        if len(settled):
            measured = _measure(ladders, settled, rungs, meter, half)
            for place, instance in enumerate(running[settled]):
                found[instance] = {name: values[place] for name, values in measured.items()}
        else:
            ladders.advance(half)
        running = running[~is_settled]
        is_too_long = half > _FIRST_STEPS and ladders.steps * ladders.step_cost > most_cost
        if not len(running) or is_too_long:
            return found
        ladders.keep(np.flatnonzero(~is_settled))
        is_settled = _have_forgotten(ladders, half)


def _have_forgotten(ladders: Ladders, steps: int) -> Array:
    """Whether each instance's chains are as often opposed to their marked states as aligned.

    That is asked of the coldest rung, of the two coldest, and so on, so that hot chains cannot
    hide a few that are stuck.
    """
    n_ladders, n_rungs = ladders.chain.shape
    signed, unsigned = np.zeros((2, len(ladders), n_rungs))
    for _ in range(_LOOKS):
        ladders.advance(steps // _LOOKS)
        coldest_first = ladders.overlaps_with_marks()[:, :, ::-1]
        signed += coldest_first.sum(axis=1)
        unsigned += np.abs(coldest_first).sum(axis=1)
    allowed = _MOST_AUTOCORRELATION / np.sqrt(n_ladders * np.arange(1, n_rungs + 1))
    return (signed.cumsum(axis=1) <= allowed * unsigned.cumsum(axis=1)).all(axis=1)


def _measure(
    ladders: Ladders, instances: Array, rungs: Array, meter: overlaps.OverlapMeter, steps: int
) -> Columns:
    """Advance all by ``steps``, and give the averages of some, as ``[instance, rung]``."""
    n_snapshots = int(np.clip(steps // _STEPS_PER_SNAPSHOT, _FEWEST_SNAPSHOTS, _MOST_SNAPSHOTS))
    ladders.take_energy_sums(instances)  # which sets them back to zero
    snapshots = []
    for turn in range(n_snapshots):
        ladders.advance(steps // n_snapshots)
        snapshots.append(meter.measure(ladders.agreement(instances, turn)))

    def series(values: list[Array]) -> Array:
        """As ``[instance, rung, pair of states]``."""
        chosen = np.stack(values, axis=-1)[:, ladders.chain.T[rungs]]
        return chosen.reshape(len(instances), len(rungs), -1)

    q = series([each.overlap for each in snapshots])
    squares = q * q
    shares = overlaps.histograms(q.reshape(-1, q.shape[-1]), overlaps.bin_edges(ladders.graph.n))
    moments = ladders.take_energy_sums(instances)[..., rungs] / steps
    found = _energy(moments, ladders.betas[rungs]) | {
        "overlap2": squares.mean(axis=-1),
        "overlap4": (squares * squares).mean(axis=-1),
        "link_overlap": series([each.link_overlap for each in snapshots]).mean(axis=-1),
        "overlap_histogram": shares.reshape(*q.shape[:2], -1),
        "sweeps": np.full(len(instances), ladders.steps * ladders.sweeps_per_step),
    }
    if powers := [each.wave_power for each in snapshots if each.wave_power is not None]:
        found["wave_power"] = series(powers).mean(axis=-1)
    return found


def _energy(moments: Array, betas: Array) -> Columns:
    """The energy and the heat capacity, from the means ``[instance, E or E², ladder, rung]``.

    The squared mean is that of products of different ladders, which is unbiased however slowly the
    energy moves.
    """
    means, squares = moments[:, 0], moments[:, 1]
    n_ladders, total = means.shape[1], means.sum(axis=1)
    squared_mean = (total**2 - (means**2).sum(axis=1)) / (n_ladders * (n_ladders - 1))
    variance = squares.mean(axis=1) - squared_mean
    return {"energy": total / n_ladders, "heat_capacity": betas**2 * variance}
