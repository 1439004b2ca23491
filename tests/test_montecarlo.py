import numpy as np
import pytest
from laws import assert_law, energies, law, log_z, p_value, random_model, states

import isinglass as ig
from benchmarks import calibration, families
from isinglass.core import weights
from isinglass.inference.sample import effective_size

METHODS = ["annealing", "population", "tempering"]


@pytest.mark.parametrize("method", ["auto", *METHODS])
@pytest.mark.parametrize("beta", [0.7, 2.0])
def test_samples_follow_the_law(method, beta):
    model = random_model(7, 1, offset=4.0)
    drawn = ig.sample(model, beta, n_samples=100_000, method=method, rng=0)
    assert_law(drawn.spins, model, beta)
    assert drawn.spins.dtype == np.int8 and drawn.effective_size >= 50_000
    np.testing.assert_allclose(drawn.energies, model.energy(drawn.spins))


@pytest.mark.parametrize("method", METHODS)
def test_curie_weiss_has_the_right_weight_on_each_mode(method):
    case = families.communities([100], [[0.01]], [0.003], 2.0)
    drawn = ig.sample(case.model, 2.0, n_samples=4000, method=method, rng=0)
    expected = 1 / (1 + np.exp(-2 * 2.0 * 0.003 * 100 * 0.955))  # each mode has |m| near 0.955
    assert abs(np.mean(drawn.spins.sum(axis=1) > 0) - expected) < 4 * np.sqrt(
        0.2 / drawn.effective_size
    )


@pytest.mark.parametrize("method", METHODS)
def test_log_z_and_its_curve(method):
    model = random_model(12, 2, offset=-3.0)
    found = ig.log_partition(model, 1.5, tol=0.02, method=method, rng=0)
    assert (
        found.method == method and abs(found.value - log_z(model, 1.5)) < 4 * found.stderr <= 0.08
    )
    betas, log_zs, means = found.curve
    assert (betas[0], betas[-1], len(betas) > 4) == (0, 1.5, True)
    np.testing.assert_allclose(log_zs, [log_z(model, beta) for beta in betas], atol=0.1)
    np.testing.assert_allclose(
        means, [law(model, beta) @ energies(model) for beta in betas], atol=0.8
    )


def test_control_variates_leave_the_error_honest():
    case = families.communities([45, 45], [[0.01, -0.004], [-0.004, 0.005]], [0.3, 0.1], 1.0)
    runs = [ig.log_partition(case.model, method="annealing", rng=seed) for seed in range(40)]
    misses = np.array([(run.value - case.log_z) / run.stderr for run in runs])
    assert abs(misses.mean()) < 0.6 and 0.6 < misses.std() < 1.4


@pytest.mark.parametrize("method", METHODS)
def test_marginals_and_correlations(method):
    model, x = random_model(12, 3), states(12)
    found = ig.marginals(model, 1.2, tol=0.005, pairs=[(0, 1), (9, 2)], method=method, rng=0)
    chances = law(model, 1.2)
    assert (
        found.stderr.max() <= 0.005
        and (np.abs(found.mean - chances @ x) < 4.5 * found.stderr).all()
    )
    assert (np.abs(found.mean - law(model, 1.5) @ x) > 4.5 * found.stderr).any()
    expected = chances @ (x[:, [0, 9]] * x[:, [1, 2]])
    assert (np.abs(found.correlation - expected) < 4.5 * found.correlation_stderr).all()


@pytest.mark.parametrize("method", ["exact", *METHODS])
def test_observables(method):
    model, x, betas = random_model(9, 4, offset=1.0), states(9), [1.5, 0.0, 0.6]
    found, q = ig.observables(model, betas, method=method, rng=0), x @ x.T / 9
    for k, beta in enumerate(betas):
        p, e = law(model, beta), energies(model)
        expected = {"energy": p @ e, "heat_capacity": beta**2 * p @ (e - p @ e) ** 2}
        expected |= {
            "magnetisation": p @ x.mean(axis=1),
            "abs_magnetisation": p @ np.abs(x.mean(axis=1)),
        }
        expected |= {"overlap": p @ q @ p, "overlap2": p @ q**2 @ p, "overlap4": p @ q**4 @ p}
        expected["binder"] = (3 - expected["overlap4"] / expected["overlap2"] ** 2) / 2
        expected["overlap_histogram"] = np.histogram(
            q, found.overlap_edges, weights=np.outer(p, p)
        )[0]
        for name, value in expected.items():
            assert np.all(np.abs(getattr(found, name)[k] - value) <= 4.5 * found.stderr[name][k]), (
                name
            )
    assert (
        abs(found.energy[2] - law(model, 0.66) @ energies(model)) > 4.5 * found.stderr["energy"][2]
    )


@pytest.mark.parametrize("method", ["auto", "monte-carlo"])
@pytest.mark.parametrize("labels", [[3, 1], [5, 4, 3, 2, 1], list(range(6))])
def test_log_probability(method, labels):
    model, rows = random_model(6, 5, offset=2.0), states(len(labels))[[0, 1, 1, 3]]
    found = ig.log_probability(model, rows, labels=labels, beta=0.8, method=method, rng=0)
    expected = [
        np.log(law(model, 0.8)[(states(6)[:, labels] == row).all(axis=1)].sum()) for row in rows
    ]
    assert (
        np.abs(found.values - expected) <= 4 * found.stderr + 1e-10
    ).all() and found.stderr.max() <= 0.05


@pytest.mark.parametrize("family", families.STANDARD + families.TRAPS, ids=lambda f: f.__name__)
def test_a_slice_of_the_calibration(family):
    misses = np.abs(calibration.trial(family, 1000, time_limit=None, marginal_tol=0.03)[:3])
    assert misses.max() < 4.5


def test_a_cold_grid_agrees_with_kac_ward():
    model = ig.models.lattice((13, 13), couplings="bimodal", rng=0)
    for method in "monte-carlo", "tempering":
        found = ig.log_partition(model, 4.0, tol=0.2, method=method, rng=0)
        assert (
            found.method != "annealing"
            and abs(found.value - ig.log_partition(model, 4.0).value) < 4 * found.stderr
        )


def test_a_ferromagnet_is_sampled_without_walls_and_with_both_signs():
    m = ig.sample(
        ig.models.lattice((48, 48), couplings="ferro", periodic=True), 0.6, rng=0
    ).spins.mean(axis=1)
    assert np.abs(m).mean() == pytest.approx((1 - np.sinh(1.2) ** -4) ** 0.125, abs=0.002)
    assert abs(np.sign(m).mean()) < 0.15


def test_effective_size_sees_copies():
    model, run = ig.models.sk(64, rng=0), np.arange(1000) // 10
    bits = np.random.default_rng(0).integers(2**64, size=(1000, 1), dtype=np.uint64)
    for rows, low, high in (bits, 650, 1000), (bits[run], 70, 130):
        energy = model.interaction(ig.chains.rows.unpack(rows, 64))
        assert low <= effective_size(model, rows, energy, run) <= high


def test_two_widened_errors_cover_as_students_t_does():
    from scipy.stats import norm, t

    for runs in 8, 32, 100:
        assert weights.student_factor(runs) == pytest.approx(
            t.ppf(norm.cdf(2), runs - 1) / 2, abs=1e-3
        )


class TestGlauberAnnealing:
    def test_the_output_has_the_law_of_algorithm_1(self):
        model = random_model(5, 6)
        drawn = ig.sample(
            model, 0.9, n_samples=200_000, method=ig.GlauberAnnealing(updates=2), rng=0
        )
        assert (drawn.diagnostics["stages"], drawn.diagnostics["updates"]) == (5, 2)
        assert p_value(drawn.spins[:, ::-1], ig.mixing.annealing_law(model, 0.9, 2)) > 1e-4
        assert p_value(drawn.spins[:, ::-1], ig.mixing.annealing_law(model, 0.9, 3)) < 1e-4

    def test_enough_updates_give_the_gibbs_law(self):
        model = random_model(6, 7)
        assert_law(
            ig.sample(model, 0.7, n_samples=100_000, method=ig.GlauberAnnealing(100), rng=0).spins,
            model,
            0.7,
        )

    def test_the_product_estimator(self):
        model = random_model(8, 8, offset=1.0)
        found = ig.log_partition(
            model, 0.8, method=ig.GlauberAnnealing(updates=100, samples=4000), rng=0
        )
        assert (
            abs(found.value - log_z(model, 0.8))
            < 4 * found.stderr
            < abs(found.value - log_z(model, 0.84))
        )

    def test_one_stage_ends_on_the_target(self):
        model = ig.Ising([[0.0]], [2.0])
        assert_law(
            ig.sample(model, 0.5, n_samples=100_000, method=ig.GlauberAnnealing(1), rng=0).spins,
            model,
            0.5,
        )


def test_tempering_needs_no_round_trips_where_the_chains_mix_by_themselves():
    model = ig.models.lattice((5, 300), h=0.2, rng=0)
    found = ig.sample(model, 0.4, method="tempering", rng=0)
    assert found.diagnostics["round_trips"] < found.diagnostics["rungs"] / 4
    error = found.energies.std() / np.sqrt(found.effective_size)
    for beta, agrees in (0.4, True), (0.405, False):
        exact = ig.sample(model, beta, n_samples=4000, method="exact", rng=0).energies.mean()
        assert (abs(found.energies.mean() - exact) < 4 * error) == agrees
