"""A restricted Boltzmann machine: the data's spins, each coupled to every one of some hidden spins.

The hidden spins are summed out of both terms of the gradient. The visible ones are centred
(Montavon and Müller 2012), and each weight has its own step size, by Adam (Kingma and Ba 2015).
"""

import itertools
import math

import numpy as np

from ..chains import Chains
from ..core.arguments import Array, require_memory
from ..core.couplings import LayeredCouplings
from ..core.labels import Labels
from ..core.model import Ising
from .data import BinaryData
from .network import Network
from .training import train

# These gave the best held-out likelihoods on pictures, votes and draws from other machines.
_BATCH = 128  # rows of the data in a step, and as many chains
_SWEEPS = 4  # in a step; together they cost less than laying out the new weights
_LEAST_STEPS, _LEAST_PASSES = 800, 20  # the second is over the data
_AVERAGED_SHARE = 0.3  # of the steps; the rate falls to zero, so these are close together
_RATE, _MOST_RATE = 0.1, 0.03  # the first over √hidden, which fixes the change of a visible field
_MOMENTUM, _MEMORY = 0.8, 0.99  # of Adam's averages of the gradient and of its square
_FIRST_FIELDS = 0.1  # on the hidden spins, from random weights that tell them apart
_DECAY = 0.2  # of the weights, over √rows; it limits overfitting, and keeps the chains mixing
_BYTES_PER_WEIGHT = 80  # the values, Adam's two averages, the gradient and the kernel's layout


def trained_machine(data: BinaryData, hidden: int, rng: np.random.Generator) -> Ising:
    """The visible spins come first."""
    size = (data.n + _BATCH) * (hidden + _BATCH)
    require_memory(_BYTES_PER_WEIGHT * size, f"a machine with {hidden:,} hidden units")
    machine = _Machine(data, hidden, rng)
    values = np.zeros((data.n + 1, hidden + 1), np.float32)
    values[:-1, :-1] = rng.normal(0, _FIRST_FIELDS / math.sqrt(data.n), (data.n, hidden))
    values[:-1, -1] = Network.independent(data).values
    chains = Chains(machine.model(values), _BATCH, rng=rng)
    steps = max(_LEAST_STEPS, _LEAST_PASSES * len(data.spins) // _BATCH)
    averaged = int(_AVERAGED_SHARE * steps)
    model = machine.model(train(machine, values, chains, steps, averaged))
    return model.replace(labels=_labels(data.labels, hidden), units=data.units)


def _labels(visible: Labels, hidden: int) -> Labels:
    if isinstance(visible, range):
        return range(len(visible) + hidden)
    taken = set(visible)
    names = (f"hidden {number}" for number in itertools.count())
    return [*visible, *itertools.islice((name for name in names if name not in taken), hidden)]


class _Machine:
    """A `Learner`. Its values are W, with the two layers' biases as a last row and column."""

    def __init__(self, data: BinaryData, hidden: int, rng: np.random.Generator) -> None:
        self._rng, self._n = rng, data.n
        self._centres = data.means.astype(np.float32)
        self._spins = np.array(data.spins, order="C")
        self._gaps = self._spins == 0 if data.n_missing else None
        self._queue = np.zeros(0, np.int64)
        self._decay = np.zeros((data.n + 1, hidden + 1), np.float32)
        self._decay[:-1, :-1] = _DECAY / math.sqrt(len(data.spins))
        self._mean, self._square = np.zeros((2, *self._decay.shape), np.float32)
        self._rate, self._steps = min(_RATE / math.sqrt(hidden), _MOST_RATE), 0

    def model(self, values: Array) -> Ising:
        weights = values[:-1, :-1].astype(float)
        biases = values[-1, :-1] - self._centres @ weights
        return Ising(LayeredCouplings(weights), np.append(values[:-1, -1], biases))

    def step(self, values: Array, chains: Chains, progress: float) -> Array:
        chains.sweep(1.0, _SWEEPS)
        of_data = self._statistics(self._batch(values), values)
        of_model = self._statistics(chains.spins[:, : self._n], values)
        gradient = of_data - of_model - self._decay * values
        self._steps += 1
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += max(1 - _MEMORY, 1 / self._steps) * (gradient**2 - self._square)
        rate = self._rate * (1 - progress)
        return rate * self._mean / np.sqrt(self._square + _BATCH**-2)

    def _layers(self, spins: Array, values: Array) -> tuple[Array, Array]:
        """The centred visible spins and the hidden ones' means, each with a last column of 1."""
        visible = np.ones((len(spins), self._n + 1), np.float32)
        np.subtract(spins, self._centres, out=visible[:, :-1])
        hidden = np.tanh(visible @ values)
        hidden[:, -1] = 1
        return visible, hidden

    def _statistics(self, spins: Array, values: Array) -> Array:
        visible, hidden = self._layers(spins, values)
        return visible.T @ hidden / len(spins)

    def _batch(self, values: Array) -> Array:
        """The next rows, in a new order for each pass, with their missing entries drawn anew."""
        if len(self._queue) < _BATCH:
            self._queue = np.append(self._queue, self._rng.permutation(len(self._spins)))
        size = min(_BATCH, len(self._spins))
        chosen, self._queue = self._queue[:size], self._queue[size:]
        spins = self._spins[chosen]
        if self._gaps is not None:
            hidden = self._drawn(self._layers(spins, values)[1])
            visible = self._drawn(np.tanh(hidden @ values[:-1].T))
            spins = self._spins[chosen] = np.where(self._gaps[chosen], visible, spins)
        return spins

    def _drawn(self, means: Array) -> Array:
        return np.where(means > self._rng.uniform(-1, 1, means.shape), np.int8(1), np.int8(-1))
