"""The GPU kernels' law. `test_gpu` runs this file in the simulator, or at full size on a GPU."""

import os
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from laws import assert_law, log_z, random_model, spread_out

import isinglass as ig
from isinglass.chains import card, gpu, gpu_layout, layout

SIMULATED = bool(numba.config.ENABLE_CUDASIM)
CHAINS, ROUNDS, OFF = (64, 60, 1.3) if SIMULATED else (2**16, 4, 1.05)
APART = 1 if SIMULATED else 20  # sweeps between two draws
if SIMULATED:
    sys.setswitchinterval(1e-5)  # its barriers spin
    if hasattr(os, "sched_setaffinity"):  # and its threads take turns far faster on one core
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


@pytest.fixture
def launched(monkeypatch):
    """The modules whose sweep kernels have run."""
    names, launch = set(), card.Card.launch

    def spy(self, kernel, *arguments):
        names.add(kernel.py_func.__module__.rpartition(".")[2])
        launch(self, kernel, *arguments)

    monkeypatch.setattr(card.Card, "launch", spy)
    return names


@pytest.fixture(params=["sparse", "dense"])
def kernel(request, monkeypatch, launched):
    monkeypatch.setattr(layout, "is_dense", lambda model: request.param == "dense")
    yield
    assert launched - {"cuda"} == {f"cuda_{request.param}"}


def plus_minus():
    """Degrees from 1 to 4, with both parities, and a frustrated loop."""
    i, j = [0, 0, 0, 0, 1, 2], [1, 2, 3, 4, 2, 3]
    return ig.Ising.from_edges(i, j, [1.0, -1, 1, -1, 1, 1])


def assert_sweeps_reach_the_law(model, metropolis, apart=APART):
    chains, drawn = ig.Chains(model, CHAINS, rng=0, device="cuda", metropolis=metropolis), []
    chains.sweep(0.5, 4 if SIMULATED else 40)
    for _ in range(ROUNDS):
        chains.sweep(0.5, apart)
        drawn.append(chains.spins)
    assert_law(np.vstack(drawn), model, 0.5, OFF)
    np.testing.assert_allclose(chains.anneal([0.5, 0.7])[-1], chains.energies, atol=1e-5)


def test_law_and_energies(kernel):
    assert_sweeps_reach_the_law(random_model(5, 1), False)


@pytest.mark.parametrize("metropolis", [False, True])
def test_law_and_energies_of_the_packed_kernel(launched, metropolis):
    assert_sweeps_reach_the_law(plus_minus(), metropolis, apart=2 * APART)
    assert launched == {"cuda_packed"}


def test_metropolis_flips_a_spin_with_the_right_chance(kernel):
    """Free spins in a field: those against it always flip, and the others by a Boltzmann factor."""
    model, start = ig.Ising(np.zeros((32, 32)), np.full(32, 0.5)), np.resize([1, -1], 32)
    chains = ig.Chains(model, 64, initial=start, rng=0, device="cuda", metropolis=True)
    chains.sweep(1.0)
    assert (chains.spins[:, 1::2] == 1).all()
    assert abs((chains.spins[:, ::2] == -1).mean() - np.exp(-1)) < 0.05  # the heat bath has 0.27


@pytest.mark.parametrize("couplings", ["gaussian", "bimodal"])
def test_a_model_that_is_cut_into_shares(monkeypatch, launched, couplings):
    monkeypatch.setattr(gpu_layout, "shares", lambda *_: 3)
    monkeypatch.setattr(gpu, "_is_packed", lambda *_: couplings == "bimodal")
    model = ig.models.lattice((5, 9), couplings=couplings, periodic=True, rng=0)
    chains = ig.Chains(model, 11, clamped={7: 1}, rng=0, device="cuda")
    energies = chains.anneal([1.0, 2.0, 1e3])
    np.testing.assert_allclose(energies[-1], chains.energies, atol=1e-4)
    assert energies[-1].mean() < -model.n and (chains.spins[:, 7] == 1).all()
    assert launched == {"cuda_packed" if couplings == "bimodal" else "cuda_sparse"}


def test_the_packed_kernel_counts_more_bonds_than_a_byte_holds(monkeypatch):
    monkeypatch.setattr(gpu, "_is_packed", lambda *_: True)
    side = 9 if SIMULATED else 21
    model = ig.models.lattice((side, side, side + 1), couplings="ferro", periodic=True)
    everything = np.ones(model.n, bool)
    initial = np.where(np.indices((side, side, side + 1)).sum(axis=0) % 2, 1, -1).ravel()
    chains = ig.Chains(model, 2, initial=initial, clamped=everything, device="cuda")
    assert (chains.anneal([1.0])[0] == chains.energies).all() and chains.energies[0] > 2 * model.n


def test_clamps_betas_precision_and_a_new_model(kernel):
    model = ig.Ising(np.array([[0, 1e9, 0], [1e9, 0, 1], [0, 1, 0]]))
    chains = ig.Chains(model, 11, clamped={0: [1, -1] * 5 + [1]}, rng=0, device="cuda")
    chains.sweep([30.0] * 10 + [0.0], 2)
    assert (chains.spins[:10] == np.array([1, -1] * 5)[:, None]).all()
    chains.set_model(ig.Ising(-model.J))
    chains.sweep(30.0, 2)
    assert (chains.spins[:10] == np.outer([1, -1] * 5, [1, -1, 1])).all()


def assert_moves_and_seeds(model, n_chains):
    chains, twin = (ig.Chains(model, n_chains, rng=5, device="cuda") for _ in range(2))
    for each in chains, twin:
        each.sweep(np.linspace(0.1, 0.3, n_chains))
        each.swendsen_wang(0.3)
        each.sweep(0.3)
    before, index = chains.spins, np.arange(n_chains)[::-1] // 2
    assert (before == twin.spins).all()
    chains.resample(index)
    assert (chains.spins == before[index]).all()
    for factors in np.linspace(0.5, 1, n_chains), 1.0:
        np.testing.assert_allclose(chains.anneal([0.3], factors)[0], chains.energies, atol=1e-5)


def test_resampling_moves_and_seeds(kernel):
    assert_moves_and_seeds(random_model(6, 2), 77)


def test_changing_between_the_packed_kernel_and_the_general_one(launched):
    assert_moves_and_seeds(plus_minus(), 77 if SIMULATED else 2**15)
    assert launched == {"cuda", "cuda_packed", "cuda_sparse"}


def test_memory_is_refused_only_when_the_driver_refuses_it_twice(monkeypatch):
    cuda, refusals = card.kernels().cuda, [1]
    allocate, error = cuda.device_array, type("OutOfMemory", (Exception,), {"code": 2})

    def cramped(*arguments):
        if refusals:
            raise error(refusals.pop())
        return allocate(*arguments)

    monkeypatch.setattr(cuda, "device_array", cramped)
    chains = ig.Chains(random_model(3, 0), 8, device="cuda")
    chains.sweep(1.0)
    refusals += [1, 2]
    with pytest.raises(ig.InputError, match=r"GB of memory free.*fewer chains"):
        chains.sweep(1.0)


@pytest.mark.skipif(not SIMULATED, reason="it stands in for a second GPU")
def test_threads_follow_the_selected_gpu_and_each_gpu_has_its_own_arrays(monkeypatch):
    entered, selected = [], threading.local()

    class Gpus:
        current = property(lambda self: getattr(selected, "gpu", None))

        @contextmanager
        def __getitem__(self, ordinal):
            yield entered.append(ordinal)

    monkeypatch.setattr(card.kernels().cuda, "gpus", Gpus())
    monkeypatch.setattr(card, "_last_chosen", 0)
    model, graphs = random_model(3, 0), []
    for ordinal in 1, 0:
        selected.gpu = SimpleNamespace(id=ordinal)
        graphs.append(gpu_layout.sparse_graph(model, card.current_card(), np.float32))
        entered.clear()
        worker = threading.Thread(target=lambda: ig.Chains(model, 8, device="cuda").sweep(1.0))
        worker.start()
        worker.join()
        assert set(entered) == {ordinal}
    assert graphs[0] is not graphs[1]


def test_minimize():
    model = random_model(4, 3)
    lowest = ig.minimize(model).energy
    found = ig.minimize(model, target=lowest, method="annealing", rng=0, device="cuda")
    assert found.energy <= lowest + 1e-9


def test_solvers_that_stay_on_the_cpu():
    model, options = random_model(6, 3), {"rng": 0, "device": "cuda"}
    assert ig.log_partition(model, **options).value == pytest.approx(log_z(model, 1))
    assert ig.minimize(model, **options).energy == ig.minimize(model).energy
    assert (ig.sample(model, **options).spins == ig.sample(model, rng=0).spins).all()
    weak = ig.models.sk(30, h=np.full(30, 0.2), rng=0)
    for method in "bp", "tap":
        found = ig.marginals(weak, 0.3, method=method, device="cuda").mean
        assert (found == ig.marginals(weak, 0.3, method=method).mean).all()
    data, _ = ig.sync.planted((6, 6), 0.05, rng=0)
    both = [ig.synchronize(data, p=0.05, method="matching", **each) for each in (options, {})]
    assert (both[0].signs == both[1].signs).all()


@pytest.mark.skipif(SIMULATED, reason="the verbs' checks take too many sweeps for the simulator")
class TestFullSize:
    def test_metropolis(self, kernel):
        assert_sweeps_reach_the_law(random_model(5, 1), True)

    def test_dense_blocks(self):
        small = random_model(7, 4)
        model, sites = spread_out(small)
        chains = ig.Chains(model, 2**17, rng=0, device="cuda")
        chains.sweep(0.6, 100)
        assert_law(chains.spins[:, sites], small, 0.6)

    @pytest.mark.parametrize("method", ["annealing", "population", "tempering"])
    def test_verbs(self, method):
        model, options = random_model(8, 5), {"method": method, "rng": 0, "device": "cuda"}
        assert_law(ig.sample(model, 0.6, n_samples=100_000, **options).spins, model, 0.6)
        found, means = ig.log_partition(model, **options), ig.marginals(model, **options)
        assert abs(found.value - log_z(model, 1)) < 4 * found.stderr
        assert (np.abs(means.mean - ig.marginals(model).mean) < 4.5 * means.stderr).all()

    def test_synchronize(self):
        data, truth = ig.sync.planted((128, 128), 0.06, rng=0)
        assert ig.sync.score(ig.synchronize(data, rng=0, device="cuda").signs, truth) > 0.88
