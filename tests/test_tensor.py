"""The tensor network as a method, against exact answers."""

import networkx as nx
import numpy as np
import pytest
from laws import assert_law, mesh_edges

import isinglass as ig
from benchmarks.planar_families import PLANAR, cold_planar_glass
from isinglass.tensor.pilot import first_bond
from isinglass.tensor.sweep import planar_sweeps
from isinglass.tensor.torus import torus_of

TENSOR = {"method": "tensor-network", "rng": 0}


def mesh(n, seed, field=0.3):
    rng = np.random.default_rng(seed)
    edges = mesh_edges(n, rng)
    return ig.Ising.from_edges(*edges.T, rng.normal(size=len(edges)), rng.normal(0, field, n))


def assert_close(found, error, exact, sigmas=4.5):
    assert np.all(np.abs(found - exact) <= sigmas * error)


@pytest.mark.parametrize("beta", [0.3, 2.0])
def test_log_z_of_a_mesh_in_a_field_is_that_of_elimination(beta):
    model = mesh(200, 0)
    found = ig.log_partition(model, beta, **TENSOR)
    assert_close(found.value, found.stderr, ig.log_partition(model, beta, method="exact").value)
    off = ig.log_partition(model, 1.01 * beta, method="exact").value
    assert abs(found.value - off) > 10 * found.stderr


def test_log_z_of_a_large_mesh_is_that_of_kac_ward():
    model = mesh(3000, 1, field=0)
    found = ig.log_partition(model, 0.8, **TENSOR)
    assert_close(found.value, found.stderr, ig.log_partition(model, 0.8, method="exact").value)


def test_auto_answers_where_the_determinant_loses_its_precision():
    model = ig.models.lattice((40, 40), rng=0)
    found = ig.log_partition(model, 5.0, rng=0)
    assert found.method == "tensor-network"
    # The two ground states give a lower bound, and a convex log Z gives an upper one.
    ground = ig.minimize(model, method="exact").energy
    warmer = ig.log_partition(model, 2.0, method="exact").value
    assert np.log(2) - 5 * ground < found.value < warmer - 3 * ground


def test_the_law_of_the_samples():
    model = mesh(8, 2)
    assert_law(ig.sample(model, 0.5, n_samples=200_000, **TENSOR).spins, model, 0.5)


def test_a_graph_that_is_not_planar_is_refused():
    with pytest.raises(ig.InputError, match="planar"):
        ig.sample(ig.models.lattice((4, 4, 4), rng=0), **TENSOR)


@pytest.mark.parametrize("family", PLANAR, ids=lambda family: family.__name__)
def test_every_family_has_its_exact_answers(family):
    model, beta, log_z, mean = family(np.random.default_rng(1))
    found, is_known = ig.log_partition(model, beta, **TENSOR), ~np.isnan(mean)
    assert_close(found.value, found.stderr, log_z)
    means = ig.marginals(model, beta, **TENSOR)
    assert_close(means.mean[is_known], means.stderr[is_known] + 1e-12, mean[is_known])


def test_marginals_reach_a_tol_that_no_sampler_could():
    model = mesh(200, 3)
    edges = np.column_stack(model.edges[:2])
    found = ig.marginals(model, 1.5, tol=1e-7, pairs=edges, **TENSOR)
    exact = ig.marginals(model, 1.5, pairs=edges, method="exact")
    assert found.stderr.max() <= 1e-7
    assert_close(found.mean, found.stderr, exact.mean, 2)
    assert_close(found.correlation, found.correlation_stderr, exact.correlation, 2)


def test_distant_pairs_come_from_the_draws():
    model, pairs = mesh(100, 4), [(k, 99 - k) for k in range(40)] + [(7, 7)]
    found = ig.marginals(model, 1.0, pairs=pairs, **TENSOR)
    exact, off = (ig.marginals(model, b, pairs=pairs, method="exact") for b in (1.0, 1.2))
    assert found.correlation_stderr.max() <= 0.01
    assert_close(found.correlation, found.correlation_stderr, exact.correlation)
    assert (np.abs(found.correlation - off.correlation) > 6 * found.correlation_stderr).any()


@pytest.mark.parametrize("gain", [-1.0, 1.0, 8.0])
def test_a_large_droplet_that_no_sweep_sees_coming_gets_its_odds(gain):
    """Holding a mesh of its spins either way leaves two easy models, whose Z add up."""
    side, inner, beta = 50, 30, 3.0
    h = np.full((side, side), -1.0)
    h[10:40, 10:40] = (4 * inner + gain / beta / 2) / inner**2
    model = ig.models.lattice((side, side), couplings="ferro", h=h)
    held = np.arange(side**2).reshape(side, side)[14:37:2, 14:37:2].ravel().tolist()
    down, up = (
        ig.log_partition(model.condition(dict.fromkeys(held, value)), beta, **TENSOR).value
        for value in (-1, 1)
    )
    found = ig.log_partition(model, beta, **TENSOR)
    assert_close(found.value, found.stderr + 0.002, np.logaddexp(down, up))
    centre = ig.marginals(model, beta, **TENSOR).mean[held[70]]
    assert centre == pytest.approx(np.tanh((up - down) / 2), abs=0.02)


def test_so_does_one_in_a_magnet_within_a_glass():
    i, j, w = ig.models.lattice((60, 60), rng=0).edges
    is_magnet, h = np.zeros((60, 60), bool), np.zeros((60, 60))
    is_magnet[18:42, 18:42], h[18:42, 18:42] = True, -2.0
    h[21:39, 21:39] = (4 * 18 - 0.6) / 18**2
    model = ig.Ising.from_edges(
        i, j, np.where(is_magnet.flat[i] & is_magnet.flat[j], 1, w), h.ravel()
    )
    held = np.arange(60**2).reshape(60, 60)[25:36:2, 25:36:2].ravel().tolist()
    down, up = (
        ig.log_partition(model.condition(dict.fromkeys(held, value)), 3.0, tol=0.01, **TENSOR).value
        for value in (-1, 1)
    )
    assert -3 < up - down < 3
    centre = ig.marginals(model, 3.0, **TENSOR).mean[held[14]]
    assert centre == pytest.approx(np.tanh((up - down) / 2), abs=0.03)


@pytest.mark.parametrize("couplings", ["gaussian", "bimodal", "ferro"])
@pytest.mark.parametrize("beta", [0.0, 30.0])
def test_the_extremes_of_beta(couplings, beta):
    model = ig.models.lattice((12, 12), couplings=couplings, h=float(couplings != "bimodal"), rng=5)
    found = ig.log_partition(model, beta, **TENSOR)
    assert_close(found.value, found.stderr, ig.log_partition(model, beta, method="exact").value)


def test_where_the_weights_underflow_another_solver_takes_over():
    model = ig.models.lattice((4, 4), h=0.1, rng=5)
    with pytest.raises(ig.NotConverged, match="underflow"):
        ig.log_partition(model, 1e4, **TENSOR)
    found = ig.log_partition(
        model, 1e4, method=["tensor-network", "tempering"], rng=0, time_limit=10
    )
    assert_close(found.value, found.stderr, ig.log_partition(model, 1e4, method="exact").value)


def test_independent_sets_of_a_mesh_under_a_heavy_penalty():
    Q = -np.eye(200)
    Q[*mesh_edges(200, np.random.default_rng(8)).T] = 100
    model = ig.Ising.from_qubo(Q)
    found = ig.log_partition(model, 3.0, **TENSOR)
    assert_close(found.value, found.stderr, ig.log_partition(model, 3.0, method="exact").value)


@pytest.mark.parametrize(("beta", "field"), [(0.4407, 0.0), (0.6, 0.0), (1.0, 1.0)])
def test_large_magnets_need_no_large_bond(beta, field):
    h = np.random.default_rng(9).normal(0, field, 64**2)
    model = ig.models.lattice((64, 64), couplings="ferro", h=h)
    found = ig.log_partition(model, beta, **TENSOR)
    assert found.diagnostics["bond"] <= 24
    if not field:
        assert_close(found.value, found.stderr, ig.log_partition(model, beta, method="exact").value)


def test_where_the_derivatives_lose_their_precision_the_draws_give_the_marginals():
    model = ig.models.lattice((16, 16), h=np.random.default_rng(0).normal(0, 0.3, 256), rng=50)
    found = ig.marginals(model, 50.0, **TENSOR)
    assert found.diagnostics["draws"] > 1000
    assert_close(found.mean, found.stderr, ig.marginals(model, 50.0, method="exact").mean)


def test_the_other_verbs():
    model, beta = mesh(150, 6), 1.5
    exact = ig.log_partition(model, beta, method="exact").curve
    curve = ig.log_partition(model, beta, **TENSOR).curve
    np.testing.assert_allclose(curve.log_z, exact.log_z, atol=0.1)
    thermal = ig.observables(model, exact.betas[[4, 16]], **TENSOR)
    assert_close(thermal.energy, thermal.stderr["energy"], exact.energy[[4, 16]])
    rows = ig.sample(model, beta, method="exact", rng=1).spins
    given = {"labels": range(20), "beta": beta}
    found = ig.log_probability(model, rows[:3, :20], **given, **TENSOR)
    assert_close(
        found.values, found.stderr, ig.log_probability(model, rows[:3, :20], **given).values
    )
    assert ig.check(model, rows, beta=beta, **TENSOR).verdict == "consistent"
    quenched = ig.Chains(model, 500, rng=2)
    quenched.sweep(beta, 20)
    assert ig.check(model, quenched.spins, beta=beta, **TENSOR).verdict == "inconsistent"


@pytest.mark.parametrize("periodic", [False, True])
def test_neither_workers_nor_scale_change_the_result(periodic):
    model = ig.models.lattice((5, 6) if periodic else (40, 40), periodic=periodic, h=0.3, rng=7)
    expected = ig.sample(model, 1.0, n_samples=256, workers=1, **TENSOR).spins
    assert (ig.sample(model, 1.0, n_samples=256, workers=3, **TENSOR).spins == expected).all()
    scaled = ig.Ising(model.J * 2.0**-400, model.h * 2.0**-400)
    assert (ig.sample(scaled, 2.0**400, n_samples=256, **TENSOR).spins == expected).all()


def test_auto_leaves_many_samples_of_a_hot_model_to_monte_carlo():
    model = ig.models.lattice((40, 40), h=0.3, rng=0)
    assert ig.sample(model, 0.2, n_samples=20_000, rng=0).method == "annealing"
    assert ig.sample(model, 2.0, rng=0).method == "tensor-network"


@pytest.mark.parametrize("limit", [1e-3, 0.2])
def test_a_call_that_is_cut_short_carries_a_result(limit, nominal_clock):
    model = ig.models.lattice((64, 64), rng=0)
    with pytest.raises(ig.NotConverged, match="tensor-network") as caught:
        ig.sample(model, 2.0, n_samples=5000, time_limit=limit, **TENSOR)
    assert caught.value.result.spins.shape == (5000, 4096)


def test_a_large_model_starts_at_the_bond_that_its_patch_needs():
    model, rng = ig.models.lattice((190, 190), rng=0), np.random.default_rng(0)
    sweep = planar_sweeps(model.couplings)[0]
    assert first_bond(model, 0.2, sweep, 4, rng) == 4
    assert 10 <= first_bond(model, 2.0, sweep, 4, rng) <= 24


class TestTorus:
    @pytest.mark.parametrize("shape", [(5, 5), (5, 12), (9, 6)])
    def test_a_shuffled_one_is_found(self, shape):
        i, j, w = ig.models.lattice(shape, periodic=True, rng=0).edges
        names = np.random.default_rng(0).permutation(np.prod(shape))
        couplings = ig.Ising.from_edges(names[i], names[j], w).couplings
        torus = torus_of(couplings)
        assert sorted(torus.sites.shape) == sorted(shape)
        assert sorted(torus.along(couplings.graph).ravel()) == sorted(w)

    @pytest.mark.parametrize(
        "graph",
        [
            nx.random_regular_graph(4, 100, seed=0),
            nx.circulant_graph(100, [1, 10]),
            nx.circulant_graph(100, [1, 2]),
            nx.grid_2d_graph(4, 25, periodic=True),
            nx.disjoint_union(*[nx.grid_2d_graph(5, 5, periodic=True)] * 2),
        ],
    )
    def test_other_graphs_of_degree_four_are_not(self, graph):
        i, j = np.array(nx.convert_node_labels_to_integers(graph).edges).T
        assert torus_of(ig.Ising.from_edges(i, j, np.ones(len(i))).couplings) is None

    def test_the_chains_have_the_exact_means_and_correlations(self):
        model = ig.models.lattice((7, 8), periodic=True, h=0.2, rng=1)
        pairs = np.column_stack(model.edges[:2])
        found = ig.marginals(model, 1.2, tol=0.04, pairs=pairs, **TENSOR)
        exact, off = (ig.marginals(model, b, pairs=pairs, method="exact") for b in (1.2, 0.7))
        assert_close(found.mean, found.stderr, exact.mean)
        assert_close(found.correlation, found.correlation_stderr, exact.correlation)
        assert (np.abs(found.correlation - off.correlation) > 6 * found.correlation_stderr).any()

    def test_those_of_a_magnet_in_a_random_field_do_too(self):
        h = np.random.default_rng(2).normal(0, 1.5, 48)
        model = ig.models.lattice((6, 8), couplings="ferro", periodic=True, h=h)
        found = ig.marginals(model, 0.45, tol=0.04, **TENSOR)
        assert_close(found.mean, found.stderr, ig.marginals(model, 0.45, method="exact").mean)

    def test_chains_that_stay_in_two_modes_do_not_pass(self, nominal_clock):
        """Two cold bands wind round the lattice, and a seam holds them both."""
        i, j, _ = ig.models.lattice((10, 8), periodic=True).edges
        is_between = (i < 40) != (j < 40)
        model = ig.Ising.from_edges(i, j, np.where(is_between, 1e-3, 1.0))
        with pytest.raises(ig.NotConverged, match="own past"):
            ig.sample(model, 2.0, n_samples=256, time_limit=0.3, **TENSOR)


@pytest.mark.parametrize("seed", [11, 180, 20046])
def test_log_z_is_covered_where_two_small_bonds_lose_the_same_state(seed):
    case = cold_planar_glass(np.random.default_rng([seed, sum(b"cold_planar_glass")]))
    for run in range(4):
        found = ig.log_partition(case.model, case.beta, method="tensor-network", rng=run)
        assert abs(found.value - case.log_z) < 3 * found.stderr


@pytest.mark.parametrize("tol", [0.05, 0.005])
def test_the_error_allows_for_truncation_where_a_larger_bond_is_dear(tol):
    rng, shape = np.random.default_rng(28), (12, 200)
    kind, fields = rng.choice(["gaussian", "bimodal"]), rng.normal(0, rng.choice([0.1, 0.5]), shape)
    model, beta = ig.models.lattice(shape, couplings=kind, h=fields, rng=rng), rng.uniform(1, 3)
    found = ig.log_partition(model, beta, tol=tol, method="tensor-network", rng=28)
    exact = ig.log_partition(model, beta, method="exact").value
    assert abs(found.value - exact) < 3 * found.stderr <= 3 * tol
