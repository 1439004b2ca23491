"""Enumeration by matrix products, against plain sums and against the other exact solvers."""

import numpy as np
import pytest
from laws import assert_law, law, log_z, random_model, states

import isinglass as ig

METHOD = "product-enumeration"


@pytest.mark.parametrize("n, density, beta", [(15, 1, 0.0), (16, 0.3, 0.7), (17, 1, 10.0)])
def test_it_agrees_with_plain_sums(n, density, beta):
    model, x = random_model(n, n, density, offset=3.0), states(n)
    pairs, chances = np.argwhere(~np.eye(n, dtype=bool)), law(model, beta)
    assert ig.log_partition(model, beta, method=METHOD).value == pytest.approx(log_z(model, beta))
    found = ig.marginals(model, beta, pairs=pairs, method=METHOD)
    np.testing.assert_allclose(found.mean, chances @ x, atol=1e-10)
    np.testing.assert_allclose(found.correlation, (x.T * chances @ x)[*pairs.T], atol=1e-10)


def test_its_samples_follow_the_law():
    model = random_model(16, 0)
    assert_law(ig.sample(model, 1.0, n_samples=200_000, method=METHOD, rng=0).spins, model, 1.0)


@pytest.mark.parametrize("exponent, is_taken", [(649, True), (720, False), (1e6, False)])
def test_auto_takes_it_only_while_the_weights_fit_a_double(exponent, is_taken):
    """All of a magnet's terms can be satisfied at once, so its weights reach the bound."""
    magnet = ig.Ising(1 - np.eye(18), h=0.01)
    beta = exponent / -magnet.energy(np.ones(18))
    found = ig.log_partition(magnet, beta)
    assert (found.diagnostics["solver"] == METHOD) == is_taken
    plain = ig.log_partition(magnet, beta, method="enumeration")
    assert found.value == pytest.approx(plain.value, rel=1e-13)
    assert found.curve.energy[-1] == pytest.approx(plain.curve.energy[-1])
