"""The GPU kernels' law. `test_gpu` runs this file in the simulator, or at full size on a GPU."""

import sys

import numba
import numpy as np
import pytest
from laws import assert_law, log_z, random_model, spread_out

import isinglass as ig
from isinglass.chains import gpu, layout

SIMULATED = bool(numba.config.ENABLE_CUDASIM)
CHAINS, ROUNDS, OFF = (64, 60, 1.3) if SIMULATED else (2**16, 4, 1.05)
if SIMULATED:
    sys.setswitchinterval(1e-5)  # its barriers spin


@pytest.fixture(params=["sparse", "dense"])
def kernel(request, monkeypatch):
    monkeypatch.setattr(layout, "is_dense", lambda model: request.param == "dense")


def test_law_and_energies(kernel):
    model = random_model(5, 1)
    chains, drawn = ig.Chains(model, CHAINS, rng=0, device="cuda"), []
    chains.sweep(0.5, 4 if SIMULATED else 40)
    for _ in range(ROUNDS):
        chains.sweep(0.5, 2 if SIMULATED else 20)
        drawn.append(chains.spins)
    assert_law(np.vstack(drawn), model, 0.5, OFF)
    np.testing.assert_allclose(chains.anneal([0.5, 0.7])[-1], chains.energies, atol=1e-5)


def test_clamps_betas_precision_and_a_new_model(kernel):
    model = ig.Ising(np.array([[0, 1e9, 0], [1e9, 0, 1], [0, 1, 0]]))
    chains = ig.Chains(model, 11, clamped={0: [1, -1] * 5 + [1]}, rng=0, device="cuda")
    chains.sweep([30.0] * 10 + [0.0], 2)
    assert (chains.spins[:10] == np.array([1, -1] * 5)[:, None]).all()
    chains.set_model(ig.Ising(-model.J))
    chains.sweep(30.0, 2)
    assert (chains.spins[:10] == np.outer([1, -1] * 5, [1, -1, 1])).all()


def test_resampling_moves_and_seeds(kernel):
    model = random_model(6, 2)
    chains, twin = (ig.Chains(model, 13, rng=5, device="cuda") for _ in range(2))
    for each in chains, twin:
        each.sweep(0.3)
        each.flip_blocks(0.3)
    before, index = chains.spins, np.arange(13)[::-1] // 2
    assert (before == twin.spins).all()
    chains.resample(index)
    assert (chains.spins == before[index]).all()
    np.testing.assert_allclose(chains.anneal([0.3])[0], chains.energies, atol=1e-5)


def test_too_little_memory(monkeypatch):
    class Context:
        deallocations = set()  # noqa: RUF012

        def get_memory_info(self):
            return type("Memory", (), {"free": 2**20})

    monkeypatch.setattr(gpu.kernels().cuda, "current_context", Context)
    with pytest.raises(ig.InputError, match=r"GB of memory free.*fewer chains"):
        ig.Chains(ig.models.lattice((128, 128), rng=0), 2**14, device="cuda")


def test_minimize():
    model = random_model(4, 3)
    lowest = ig.minimize(model).energy
    assert (
        ig.minimize(model, target=lowest, method="annealing", rng=0, device="cuda").energy
        <= lowest + 1e-9
    )


@pytest.mark.skipif(SIMULATED, reason="the verbs' checks take too many sweeps for the simulator")
class TestFullSize:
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
