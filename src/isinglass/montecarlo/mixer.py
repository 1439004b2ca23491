"""Sweeps, with cluster moves in between where those pay."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..chains import Chains, structure, sweep_cost
from ..core.arguments import Array
from ..core.model import Ising
from . import weights

_CALL = 1e5  # the least work between two moves, so that Python's share stays small
_ENERGIES = 2**20  # that one call may record


class Work(NamedTuple):
    """For each chain: its log importance weight, its last energy, and a control variate.

    The control is the integral over beta of the weighted residual, which has mean zero however
    far the chains lag, and follows the noise in the weights.
    """

    log_weights: Array
    energy: Array
    control: Array
    unweighted_control: Array


class Mixer:
    """Gives each kind of move a share of the work, from a third of the sweeps' to as much."""

    entropy = 0.0
    """Of the spins that the path sums out."""
    patience = 0.0
    """Sweeps within which a rare but strong move can be expected to mix the chains."""

    def __init__(self, chains: Chains) -> None:
        self.chains, model = chains, chains.model
        sweep, edges = sweep_cost(model, chains.n_chains), model.couplings.n_edges
        blocks = structure.tight_blocks(model)
        self._moves = []
        if len(blocks.hold):
            cost = 0.3 * len(blocks.hold) + 0.05 * (len(blocks.members) + len(blocks.weights))
            self._moves.append((chains.flip_blocks, 4 + 3 * cost / sweep))
        if 0 < edges <= 8 * model.n and structure.is_unfrustrated(model):
            period = 3 * (model.n + edges) / sweep
            self._moves.append((chains.swendsen_wang, period))
            self.patience = 32 * period
        if structure.layers(model):
            self._moves.append((chains.collapsed_sweep, structure.collapsed_cost(model) / sweep))
        self._since = np.array(
            [0 if move == chains.swendsen_wang else np.inf for move, _ in self._moves]
        )
        period = min((period for _, period in self._moves), default=np.inf)
        period = max(period, _CALL / (sweep * chains.n_chains))
        self._piece = int(max(1, min(period, _ENERGIES / chains.n_chains)))

    def energies(self, spins: Array) -> Array:
        """The energy that beta multiplies on the way to the target."""
        return self.chains.model.interaction(spins)

    def run(self, betas: Array, factors: Array | float = 1.0, record: int = 0) -> Array:
        """Sweep at each of ``betas``; returns what `Chains.follow` recorded in the last sweep."""
        *_, last = (piece[-1:] for piece in self._pieces(betas, factors, record))
        return last

    def hold(self, beta: float, sweeps: int) -> None:
        self.run(np.full(sweeps, beta))

    def work(self, start: float, betas: Array, energy: Array, earlier: Array | None = None) -> Work:
        """Move from ``start`` through ``betas``, weighing each step with the energy before it.

        ``earlier`` holds the chains' log weights so far, if the control variate is wanted.
        """
        steps, done = np.diff(betas, prepend=start), 0
        log_weights, control, plain = np.zeros((3, len(energy)))
        for piece in self._pieces(betas, 1.0, 1 if earlier is None else 2):
            own, energies = steps[done : done + len(piece)], piece[:, 0]
            if earlier is not None:
                running = np.cumsum(own[:, None] * np.vstack([energy, energies[:-1]]), axis=0)
                shares = len(energy) * weights.normalised(earlier + log_weights - running)
                control += own @ (shares * piece[:, 1])
                plain += own @ piece[:, 1]
            log_weights -= own[0] * energy + own[1:] @ energies[:-1]
            energy, done = energies[-1], done + len(piece)
        return Work(log_weights, energy, control, plain)

    def _pieces(self, betas: Array, factors: Array | float, record: int) -> Iterator[Array]:
        for start in range(0, len(betas), self._piece):
            piece = betas[start : start + self._piece]
            for k, (move, period) in enumerate(self._moves):
                if self._since[k] + 1 >= period:
                    move(piece[0] * factors)
                    self._since[k] = 0
            self._since += len(piece)
            yield self.chains.follow(piece, factors, record=record)


class CollapsedMixer(Mixer):
    """Another path to the same target, for a Boltzmann machine with a small hidden layer.

    The large layer is summed out at the target beta, and what beta multiplies is the free energy
    of the small one. On the plain path, a mode that wins by the entropy of the large layer takes
    over in a first-order jump, which runs can all miss together.
    """

    def __init__(self, chains: Chains, target: float) -> None:
        self.chains, self._target = chains, target
        *_, self._hubs, self._leaves = structure.layers(chains.model) or ()
        self.entropy = len(self._leaves) * np.log(2)

    def energies(self, spins: Array) -> Array:
        model, beta = self.chains.model, self._target
        x = beta * model.local_fields(spins.astype(float))[:, self._leaves]
        summed = (np.logaddexp(x, -x).sum(axis=1) - self.entropy) / beta
        return -summed - spins[:, self._hubs] @ model.h[self._hubs]

    def _pieces(self, betas: Array, factors: Array | float, record: int) -> Iterator[Array]:
        step = max(1, _ENERGIES // self.chains.n_chains)
        for start in range(0, len(betas), step):
            yield self.chains.collapsed_anneal(betas[start : start + step], factors, self._target)[
                :, None
            ]


def is_collapsed(model: Ising, betas: Array) -> bool:
    """Whether the way to these betas sums out a layer; the path then passes no other Gibbs law."""
    layers = structure.layers(model) if len(betas) == 1 and betas[0] * model.scale > 1e-3 else None
    return layers is not None and 3 * len(layers[2]) <= len(layers[3])


def path_cost(model: Ising, betas: Array) -> float:
    """Nominal nanoseconds for one step of one chain on the way to these betas."""
    return structure.collapsed_cost(model) if is_collapsed(model, betas) else sweep_cost(model)


def mixer_for(chains: Chains, betas: Array) -> Mixer:
    return CollapsedMixer(chains, betas[0]) if is_collapsed(chains.model, betas) else Mixer(chains)
