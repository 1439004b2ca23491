import pickle

import numpy as np
import pytest
from laws import dense, energies, random_model, states
from scipy import sparse

import isinglass as ig


def test_one_coupling_by_every_route():
    J = np.array([[0, 1.5], [1.5, 0]])
    routes = [ig.Ising(J), ig.Ising(sparse.coo_matrix(J)), ig.Ising.from_edges([0], [1], [1.5])]
    routes += [
        ig.Ising.from_edges(["a", "b"], ["b", "a"], [1.0, 0.5]),
        ig.models.rbm([[1.5]], [0], [0], units="spin"),
    ]
    for model in routes:
        assert model.energy(states(2)).tolist() == [-1.5, 1.5, 1.5, -1.5]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("J", "message"),
    [
        ([[0, 1], [0, 0]], r"not symmetric: J\[\d, \d\].*J \+ J.T"),
        ([[0, 1e9, 1], [1e9, 0, 1], [0, 1, 0]], "not symmetric"),
        ([[0, 1], [1, 2]], r"J\[1, 1\] is 2.*diagonal"),
        ([[0, np.nan], [1, 0]], r"J\[0, 1\] is nan"),
        ([[0, 1], [np.inf, 0]], r"J\[1, 0\] is inf"),
        ([[0, 1j], [1j, 0]], "complex"),
        ([[0, 1, 2]], "square"),
    ],
)
def test_bad_matrices_are_refused_by_place(form, J, message):
    with pytest.raises(ig.InputError, match=message):
        ig.Ising(form(np.array(J)))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_asymmetry_of_rounding_is_accepted(form):
    J = dense(random_model(6, 0))
    model = ig.Ising(form(J + 1e-13 * np.random.default_rng(0).normal(size=J.shape)))
    assert (dense(model) == dense(model).T).all()
    np.testing.assert_allclose(dense(model), J, atol=1e-12)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ig.Ising(np.zeros((2, 2)), [1, np.nan]), r"h\[1\]"),
        (lambda: ig.Ising(np.zeros((2, 2)), [1]), "one field for each"),
        (lambda: ig.Ising(np.zeros((2, 2)), labels="aa"), "used twice"),
        (lambda: ig.Ising.from_edges([0], [0], [1.0]), "itself"),
        (lambda: ig.Ising.from_edges([0], [10**12], [1.0]), "too large"),
        (lambda: ig.Ising.from_edges([0, 1], [1], [1.0]), "differ in length"),
        (lambda: ig.models.sk(10**6), "too large"),
        (lambda: ig.models.lattice((10**5, 10**5)), "too large"),
        (lambda: ig.models.lattice((3, 3), couplings="gauss!"), "gaussian"),
        (lambda: ig.models.rbm(np.ones((2, 3)), [0] * 3, [0] * 2, units="spin"), "visible, hidden"),
        (lambda: ig.models.rbm([[1]], [0], [0], units="bits"), "units"),
        (lambda: ig.models.sk(2).energy([0, 1]), r"2\*x - 1"),
        (lambda: ig.models.sk(2).condition({5: 1}), "no label 5"),
        (lambda: ig.models.sk(2).condition({0: 0}), "-1 or"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ig.InputError, match=message):
        build()


def test_a_model_is_immutable_and_owns_its_arrays():
    J, h = dense(random_model(4, 0)).copy(), np.ones(4)
    model = ig.Ising(J, h)
    before = model.energy(states(4))
    J[:], h[:] = 0, 0
    assert (pickle.loads(pickle.dumps(model)).energy(states(4)) == before).all()
    with pytest.raises(ValueError, match="read-only"):
        model.J[0, 1] = 1
    with pytest.raises(AttributeError):
        model.offset = 1


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, lambda Q: dict(np.ndenumerate(Q))])
def test_qubo_keeps_all_energies(form):
    Q, z = np.random.default_rng(0).normal(size=(4, 4)), (states(4) + 1) / 2
    model = ig.Ising.from_qubo(form(Q), offset=2.0)
    np.testing.assert_allclose(model.energy(states(4)), 2 + np.einsum("ki,ij,kj->k", z, Q, z))


@pytest.mark.parametrize("units", ["binary", "spin"])
def test_rbm_energies_and_conditioning(units):
    rng, x = np.random.default_rng(0), states(5)
    W, a, b = rng.normal(size=(3, 2)), rng.normal(size=3), rng.normal(size=2)
    v, hidden = np.split((x + 1) / 2 if units == "binary" else x, [3], axis=1)
    model = ig.models.rbm(W, a, b, units=units)
    expected = -np.einsum("ki,ij,kj->k", v, W, hidden) - v @ a - hidden @ b
    np.testing.assert_allclose([model.energy(x), energies(model)], [expected] * 2, atol=1e-12)
    kept = (x[:, 1] == 1) & (x[:, 3] == -1)
    given = model.condition({1: 1, 3: -1})
    assert given.labels == (0, 2, 4)
    np.testing.assert_allclose(given.energy(x[kept][:, [0, 2, 4]]), expected[kept])


@pytest.mark.parametrize("labels", [["x10", "x2", "x1"], [2, 0, 1], [("a", 1), "b", 3]])
def test_labels_travel_with_their_columns(labels):
    model = ig.Ising(np.zeros((3, 3)), [50, -50, 0], labels=labels)
    found = ig.marginals(model)
    assert dict(zip(found.labels, found.mean.round(9), strict=True)) == dict(
        zip(labels, [1, -1, 0], strict=True)
    )
    assert list(model.condition({labels[1]: 1}).labels) == labels[::2]


def test_generators_have_the_stated_laws():
    J = ig.models.sk(400, rng=0).J
    assert abs(400 * J[np.triu_indices(400, 1)].var() - 1) < 0.02
    planted = ig.models.planted_sk(400, 0.7, rng=0)
    assert abs(planted.energy(planted.truth) / 400 + 0.35) < 0.12
    for periodic, edges in (False, 2 * 2 * 4 + 3 * 4 + 3 * 2 * 3), (True, 24 + 12 + 24):
        model = ig.models.lattice((3, 2, 4), couplings="bimodal", periodic=periodic, rng=0)
        assert np.abs(model.edges[2]).tolist() == [1] * edges
