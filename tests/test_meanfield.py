import numpy as np
import pytest
from hypothesis import given, strategies as st
from laws import law, log_z, random_model, states

import isinglass as ig
from isinglass import meanfield, mixing

SK = ig.models.sk(400, h=np.random.default_rng(0).normal(0, 0.5, 400), rng=1)


@pytest.fixture(scope="module")
def by_monte_carlo():
    """The means at beta = 0.6 and at 0.7, and log Z at 0.6."""
    means = [ig.marginals(SK, beta, rng=0).mean for beta in (0.6, 0.7)]
    return *means, ig.log_partition(SK, 0.6, rng=0).value


@pytest.mark.parametrize("method", ["amp", "tap", "bp"])
def test_sk_against_monte_carlo(method, by_monte_carlo):
    means, colder_means, counted = by_monte_carlo
    found = ig.marginals(SK, 0.6, method=method)
    near, far = (np.sqrt(np.mean((found.mean - each) ** 2)) for each in (means, colder_means))
    assert near < 0.02 < far
    scaled = ig.marginals(ig.Ising(1e6 * SK.J, 1e6 * SK.h), 0.6e-6, method=method)
    np.testing.assert_allclose(scaled.mean, found.mean, atol=1e-9)
    value = ig.log_partition(SK, 0.6, method=method)
    assert found.stderr is value.stderr is None
    assert abs(value.value - counted) < 0.3


@given(st.integers(2, 11), st.integers(0, 99), st.sampled_from([0.3, 3, 500]))
def test_bp_is_exact_on_trees(n, seed, beta):
    rng = np.random.default_rng(seed)
    i, j, x = np.arange(1, n), rng.integers(np.arange(1, n)), states(n)
    model = ig.Ising.from_edges(i, j, rng.normal(size=n - 1), rng.normal(size=n), offset=1.0)
    found = ig.marginals(model, beta, pairs=np.column_stack([i, j]), method="bp")
    assert ig.log_partition(model, beta, method="bp").value == pytest.approx(log_z(model, beta))
    np.testing.assert_allclose(found.mean, law(model, beta) @ x, atol=1e-8)
    np.testing.assert_allclose(found.correlation, law(model, beta) @ (x[:, i] * x[:, j]), atol=1e-8)


def test_amp_follows_its_state_evolution():
    model, t = ig.models.planted_sk(3000, 0.9, rng=0), 0.2
    y = t * model.truth + np.sqrt(t) * np.random.default_rng(1).normal(size=(20, 3000))
    overlaps = (meanfield.amp_iterates(model, 0.9, 8, y) ** 2).mean(axis=(1, 2))
    np.testing.assert_allclose(overlaps, meanfield.state_evolution(0.9, t, 8), atol=0.02)
    assert np.abs(overlaps - meanfield.state_evolution(0.7, t, 8)).max() > 0.05
    assert meanfield.state_evolution(0.9, t, 200)[-1] == pytest.approx(
        meanfield.overlap_fixed_point(0.9, t)
    )


@pytest.mark.parametrize("q", [None, 0.3])
def test_gradient_and_hessian_match_finite_differences(q):
    model, m, steps = random_model(7, 0), np.linspace(-0.8, 0.6, 7), 1e-5 * np.eye(7)

    def slope(function):
        return (function(model, 0.7, m + steps, q=q) - function(model, 0.7, m - steps, q=q)) / 2e-5

    np.testing.assert_allclose(
        slope(meanfield.tap_free_energy), meanfield.tap_residual(model, 0.7, m, q=q), atol=1e-7
    )
    np.testing.assert_allclose(
        slope(meanfield.tap_residual), meanfield.tap_hessian(model, 0.7, m, q=q), atol=1e-7
    )


def test_many_fields_at_once():
    y = np.random.default_rng(0).normal(size=(3, 400))
    m = meanfield.tap_stationary_point(SK, 0.6, y)
    assert np.abs(meanfield.tap_residual(SK, 0.6, m, y)).max() < 1e-6
    np.testing.assert_allclose(m[1], meanfield.tap_stationary_point(SK, 0.6, y[1]), atol=1e-6)
    np.testing.assert_allclose(meanfield.beliefs(SK, 0.6, y).mean, m, atol=0.05)


@pytest.mark.parametrize("method", ["amp", "tap", "bp"])
@pytest.mark.parametrize(
    "model",
    [
        ig.models.sk(200, rng=0),
        ig.Ising((1 - np.eye(80)) / 80),
        ig.Ising((1 - np.eye(80)) / 80, np.full(80, 0.003)),
    ],
)
def test_past_the_transition_they_raise(method, model):
    with pytest.raises(ig.NotConverged):
        ig.marginals(model, 1.6, method=method)


def test_other_refusals():
    for method in "amp", "tap":
        with pytest.raises(ig.InputError, match="not mean-field"):
            ig.marginals(ig.models.lattice((10, 10), rng=0), 0.2, method=method)
    with pytest.raises(ig.NotConverged, match="2 iterations"):
        ig.marginals(SK, 0.6, method=ig.AMP(iterations=2))
    with pytest.raises(ig.NotConverged):
        ig.sample(ig.models.sk(200, rng=0), 1.5, method="localization")


def test_localization_has_the_energy_and_overlap_of_annealing():
    model = ig.models.sk(200, rng=0)
    drawn = ig.sample(model, 0.6, n_samples=2000, method="localization", rng=0)
    for beta, is_near in (0.6, True), (0.63, False):
        annealed = ig.sample(model, beta, n_samples=8000, rng=0)
        assert (abs(drawn.energies.mean() - annealed.energies.mean()) < 1.2) == is_near
    assert np.mean(drawn.overlaps() ** 2) == pytest.approx(
        np.mean(annealed.overlaps() ** 2), rel=0.2
    )


class TestMixing:
    model = random_model(9, 0)

    def test_the_matrix_is_reversible_for_the_gibbs_law(self):
        flow = (
            mixing.gibbs_law(self.model, 0.8)[:, None]
            * mixing.glauber_matrix(self.model, 0.8).toarray()
        )
        np.testing.assert_allclose(flow, flow.T, atol=1e-15)
        assert flow.sum() == pytest.approx(1)

    def test_gap_and_constants(self):
        assert mixing.spectral_gap(self.model, 0.0) == pytest.approx(1 / 9)
        values, vectors = np.linalg.eig(mixing.glauber_matrix(self.model, 0.8).toarray())
        second, gap = np.argsort(values.real)[-2], mixing.spectral_gap(self.model, 0.8)
        assert gap == pytest.approx(1 - values[second].real)
        needs = [
            mixing.weak_poincare_constant(self.model, 0.8, vectors[:, second].real, e)
            for e in (0, 0.01, 0.5)
        ]
        assert needs[0] == pytest.approx(1 / gap) and needs[0] > needs[1] > needs[2] == 0
        assert mixing.dirichlet_form(self.model, 0.0, lambda x: x[:, 0]) == pytest.approx(1 / 9)

    def test_the_distance_falls_and_stays_below_the_bound(self):
        distances = [
            mixing.annealing_distance(self.model, 0.8, updates) for updates in (1, 30, 300)
        ]
        assert (np.diff(distances) < 0).all() and (
            distances < mixing.annealing_bound(self.model, 0.8, [1, 30, 300])
        ).all()

    @pytest.mark.parametrize("function", [mixing.annealing_distance, mixing.annealing_bound])
    def test_a_negative_beta_is_refused(self, function):
        with pytest.raises(ig.InputError, match="beta"):
            function(self.model, -1.0, 5)

    def test_autocorrelation_of_a_pair(self):
        found = mixing.autocorrelation_time(
            ig.Ising(np.kron(np.eye(40), [[0, 1], [1, 0]])), 1.0, rng=0
        )
        t = np.tanh(1.0)
        assert abs(found.spins - (0.5 + t**2 / (1 - t**2))) < 4 * found.stderr["spins"] < 0.5
        assert abs(found.energy - 0.5) < 4 * found.stderr["energy"]


def test_a_refusal_advises_neither_tap_nor_amp_past_the_transition(nominal_clock):
    with pytest.raises(ig.NotConverged) as refusal:
        ig.log_partition(ig.models.sk(300, rng=0), beta=5.0, time_limit=1e-4, rng=0)
    assert "'tap'" not in str(refusal.value) and "'amp'" not in str(refusal.value)
