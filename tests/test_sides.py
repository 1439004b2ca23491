"""A cold part that hangs by weak couplings on a hot one."""

import numpy as np
import pytest
from scipy import sparse

import isinglass as ig
from benchmarks import families, traps
from isinglass.montecarlo.sides import cut, joining

OPTIONS = {"method": "monte-carlo", "rng": 0}


def two_grids(links, seed=0):
    """A cold 6 × 6 grid and a hot 4 × 60 one, both in fields, tied by these couplings."""
    rng = np.random.default_rng(seed)
    cold = ig.models.lattice((6, 6), couplings="bimodal", rng=rng)
    hot = ig.models.lattice((4, 60), rng=rng)
    J = sparse.block_diag([0.9 * cold.J, 0.2 * hot.J], format="lil")
    for k, link in enumerate(links):
        J[7 + k, 36 + k] = J[36 + k, 7 + k] = link
    return ig.Ising(J.tocsr(), rng.normal(0, 0.3, 276))


LINKED = families.solved(two_grids([0.5, -0.4]), 1.0)


def test_the_cut_passes_by_the_hot_spins_of_the_cold_side():
    found = cut.weak_cut(LINKED.model, 1.0)
    assert not cut.is_cold(LINKED.model, 1.0)[:36].all()
    assert set(range(36)) <= set(found.cold) and len(found.cold) < 60
    assert found.strength <= 0.9


def test_hot_islands_deep_in_the_cold_side_stay_there():
    rng = np.random.default_rng([30000, sum(b"bid_in_glass_and_bulk")])
    trap = traps.bid_in_glass(rng)
    found = cut.weak_cut(traps.beside_bulk(trap, rng).model, trap.beta)
    assert set(range(trap.model.n)) <= set(found.cold)


def test_there_is_none_where_the_ties_are_strong_or_all_is_alike():
    assert cut.weak_cut(two_grids([0.5] * 20), 1.0) is None
    for beta in 0.1, 0.6, 5.0:
        assert cut.weak_cut(ig.models.lattice((8, 8, 8), rng=0), beta) is None


def test_log_z_and_its_error_over_many_seeds():
    found = [ig.log_partition(LINKED.model, method="monte-carlo", rng=seed) for seed in range(12)]
    assert "cold_spins" in found[0].diagnostics
    misses = np.array([(each.value - LINKED.log_z) / each.stderr for each in found])
    assert abs(misses.mean()) < 1 and 0.4 < misses.std() < 1.7


def miss_across_the_cut():
    """In standard errors, of the correlation of the strongest link's ends in the samples."""
    cold, hot, links = cut.weak_cut(LINKED.model, 1.0)
    i, j = np.unravel_index(abs(links).argmax(), links.shape)
    exact = ig.marginals(LINKED.model, pairs=[(cold[i], hot[j])], method="exact").correlation[0]
    drawn = ig.sample(LINKED.model, n_samples=4000, **OPTIONS)
    mean = np.mean(drawn.spins[:, cold[i]] * drawn.spins[:, hot[j]])
    return abs(mean - exact) * np.sqrt(drawn.effective_size / (1 - exact**2))


def test_marginals_and_samples_feel_the_cut():
    means = ig.marginals(LINKED.model, tol=0.02, **OPTIONS)
    assert (np.abs(means.mean - LINKED.mean) < 4.5 * means.stderr).all()
    assert miss_across_the_cut() < 4


def test_without_its_weights_the_samples_are_wrong(monkeypatch):
    def uncoupled(model, betas, own, *sides):
        return joining.joined(model, betas, own._replace(links=0 * own.links), *sides)

    monkeypatch.setattr("isinglass.montecarlo.sides.attempt.joined", uncoupled)
    assert miss_across_the_cut() > 8


def test_observables_at_several_betas():
    betas = [0.5, 1.0]
    found = ig.observables(LINKED.model, betas, n_samples=1000, **OPTIONS)
    exact = [ig.marginals(LINKED.model, beta, method="exact").mean.mean() for beta in betas]
    assert (np.abs(found.magnetisation - exact) < 4 * found.stderr["magnetisation"]).all()


@pytest.mark.parametrize("method", ["monte-carlo", "annealing"])
def test_a_trap_is_weighed_beside_a_bulk_whether_or_not_that_is_cut_off(method):
    case = traps.beside_bulk(traps.exclusive_groups([30, 1], [1, 42]), np.random.default_rng(2))
    found = ig.log_partition(case.model, method=method, rng=0)
    assert abs(found.value - case.log_z) < 4 * found.stderr
    assert ("cold_spins" in found.diagnostics) == (method == "monte-carlo")
