"""`fit` against the models that its data were drawn from, and against plain optimisers."""

import signal
import threading

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from laws import dense, random_model
from saving import refusal
from scipy import optimize, sparse

import isinglass as ig
from isinglass.core.execution import clock
from isinglass.learning import lasso
from isinglass.learning.data import checked_data
from isinglass.learning.network import Network
from isinglass.learning.table import Table


def sparse_model(n, seed, degree=3):
    rng = np.random.default_rng(seed)
    i, j = np.transpose(nx.random_regular_graph(degree, n, seed).edges)
    return ig.Ising.from_edges(i, j, rng.choice([-0.4, 0.4], len(i)), rng.normal(0, 0.2, n))


def draws(model, rows, seed=0):
    return ig.sample(model, n_samples=rows, method="exact", rng=seed).spins


def with_gaps(spins, share, seed=99):
    return np.where(np.random.default_rng(seed).random(spins.shape) < share, np.nan, spins)


def assert_standard_normal(z):
    """The same bounds reject errors that are a third too small."""
    bound = 3.5 / np.sqrt(2 * len(z))
    assert abs(z.mean()) < 3.5 / np.sqrt(len(z)) and abs(z.std() - 1) < bound
    assert abs(1.5 * z.std() - 1) > bound


SMALL = draws(random_model(6, 1, density=0.5), 500)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_a_sparse_model_is_recovered_with_errors_that_cover(missing):
    model = sparse_model(100, 1)
    found = ig.fit(with_gaps(draws(model, 4000), missing), rng=0)
    i, j, w = model.edges
    assert found.model.J[i, j].all() and found.model.couplings.n_edges <= 1.05 * len(w)
    assert_standard_normal(np.sign(w) * (found.model.J[i, j] - w) / found.stderr[i, j])
    assert_standard_normal((found.model.h - model.h) / found.field_stderr)
    assert 0 < found.penalty < 0.1 and (found.stderr == found.stderr.T).all()


def test_errors_cover_with_few_rows_for_each_coefficient():
    """The Hessian alone gives errors that are 12% too small here."""
    found = ig.fit(np.random.default_rng(0).choice([-1, 1], (400, 80)), penalty=0)
    pairs = np.triu_indices(80, 1)
    z = found.model.J[pairs] / found.stderr[pairs]
    assert abs(z.std() - 1) < 3.5 / np.sqrt(2 * len(z)) < 0.06


def test_gaps_that_depend_on_the_data_leave_no_bias():
    x = draws(sparse_model(12, 2), 8000)
    gappy = np.where(x[:, :1] > 0, with_gaps(x, 0.4), x)
    gappy[:, 0] = x[:, 0]
    found, whole = ig.fit(gappy, penalty=0, rng=0), ig.fit(x, penalty=0).model
    assert (np.abs(found.model.J - whole.J) <= 3 * found.stderr).all()
    assert (np.abs(found.model.h - whole.h) <= 3 * found.field_stderr).all()
    of_full_rows = ig.fit(gappy[~np.isnan(gappy).any(axis=1)], penalty=0)
    assert (np.abs(of_full_rows.model.h - whole.h) > 10 * of_full_rows.field_stderr).any()


def test_independent_columns_get_next_to_no_edges():
    x = np.random.default_rng(0).random((1000, 60)) < np.linspace(0.02, 0.9, 60)
    assert ig.fit(x).model.couplings.n_edges <= 2


def slopes(x, J, h):
    """The log pseudo-likelihood's derivatives by J and h, in plain NumPy."""
    residuals = x - np.tanh(x @ J + h)
    return (x.T @ residuals + residuals.T @ x) * (1 - np.eye(len(h))), residuals.sum(axis=0)


@pytest.mark.parametrize("n", [6, 40], ids=["by regressions", "by products"])
def test_without_a_penalty_the_pseudo_likelihood_is_greatest(n):
    x, upper = draws(sparse_model(n, 3), 3000).astype(float), np.triu_indices(n, 1)

    def unpacked(values):
        J = np.zeros((n, n))
        J[upper] = values[n:]
        return J + J.T, values[:n]

    def loss(values):
        J, h = unpacked(values)
        by_J, by_h = slopes(x, J, h)
        return np.logaddexp(0, -2 * x * (x @ J + h)).sum(), -np.append(by_h, by_J[upper])

    best = optimize.minimize(loss, np.zeros(n + len(upper[0])), jac=True, method="L-BFGS-B")
    found, (J, h) = ig.fit(x, penalty=0), unpacked(best.x)
    assert np.abs(found.model.J - J).max() < 2e-3 and np.abs(found.model.h - h).max() < 2e-3
    assert found.penalty == 0 and found.model.couplings.n_edges == len(upper[0])


def test_the_lasso_meets_its_optimality_conditions():
    x, penalty = draws(random_model(14, 4, density=0.4), 2000), 0.04
    data = checked_data(x)
    network = lasso.at_penalty(Table(x, data.means), Network.independent(data), penalty).network
    J = dense(network.model())
    of_prior = -2 * J
    pulls = (slopes(x, J, network.fields)[0] + of_prior) / (
        2 * len(x) * np.outer(x.std(0), x.std(0))
    )
    assert np.abs(pulls[J == 0]).max() < 1.1 * penalty
    np.testing.assert_allclose(pulls[J != 0], penalty * np.sign(J[J != 0]), rtol=0.03)
    counts = [ig.fit(x, penalty=each).model.couplings.n_edges for each in (0.005, penalty, 1)]
    assert counts[0] > counts[1] == len(network.keys) > counts[2] == 0


def test_every_spelling_of_the_data_gives_one_fit():
    gappy = with_gaps(SMALL, 0.05)
    is_missing, is_up = np.isnan(gappy), gappy > 0
    frame = pd.DataFrame(is_up).astype("boolean").mask(is_missing)
    words = np.where(is_missing, "?", np.where(is_up, "Yes", " no"))
    spellings = [
        (gappy + 1) / 2,
        np.ma.array(is_up, mask=is_missing),
        np.where(is_missing, None, is_up).tolist(),
        frame,
        frame.astype("Int64"),
        words,
        pd.DataFrame(words).replace("?", None).astype("category"),
    ]
    expected = ig.fit(gappy, graph=[(0, 1), (2, 5)], rng=1).model
    for spelling in spellings:
        model = ig.fit(spelling, graph=[(0, 1), (2, 5)], rng=1).model
        assert (model.J == expected.J).all() and (model.h == expected.h).all()
        assert (model.units, expected.units) == ("binary", "spin")
    assert (ig.fit(sparse.csr_array(SMALL > 0)).model.J == ig.fit(SMALL).model.J).all()


def test_every_form_of_a_graph_fixes_the_same_edges():
    names, pairs = list("abcdef"), [("a", "c"), ("f", "b")]
    frame, graph = pd.DataFrame(SMALL, columns=names), nx.Graph(pairs)
    expected = ig.fit(frame, graph=pairs)
    assert {edge[:2] for edge in expected.edges()} == {("a", "c"), ("b", "f")}
    matrix = expected.model.J != 0
    shuffled = pd.DataFrame(matrix, names, names).iloc[::-1, [1, 0, 2, 3, 4, 5]]
    forms = graph, graph.edges, ig.from_networkx(graph), pd.DataFrame(pairs), shuffled
    for form in *forms, matrix, np.triu(matrix).tolist(), sparse.coo_array(matrix):
        assert ig.fit(frame, graph=form).edges() == expected.edges()
    assert not ig.fit(frame, graph=[]).edges()


@pytest.mark.parametrize("penalty", ["auto", 0])
def test_degenerate_columns_stay_finite_and_are_named(caplog, penalty):
    a, b, c, d, e, f = np.random.default_rng(0).random((6, 3000)) < 0.5
    columns = {"a": a, "twin": a, "b": b, "c": c, "d": d, "majority": b & c | c & d | b & d}
    found = ig.fit(pd.DataFrame(columns | {"always": True, "e": e, "f": f}), penalty=penalty)
    assert np.abs(found.model.J).max() < 5 and np.abs(found.model.h).max() < 6
    assert found.diagnostics["constant"] == ["always"] and not found.model.J[6].any()
    assert {("a", "twin"), ("b", "majority")} <= set(found.diagnostics["separated"])
    assert all(f"'{name}'" in caplog.text for name in ("twin", "majority", "always"))
    assert "'e'" not in caplog.text


@pytest.mark.parametrize("copies", [3, 12, 30])
def test_many_copies_of_a_column_still_agree(copies):
    """Any one edge could go, but not all. Only the prior sets the rest, so they are not tight."""
    found = ig.fit(np.random.default_rng(0).choice([0, 1], (2000, 1)).repeat(copies, axis=1))
    assert (np.abs(found.model.J).sum(axis=1) > 3).all()
    pairs = [(0, other) for other in range(1, copies)]
    assert ig.marginals(found.model, pairs=pairs).correlation.min() > 0.75
    assert found.diagnostics["separated"]


def test_repeated_rows_are_merged_without_changing_the_fit(monkeypatch):
    x = draws(random_model(7, 5, density=0.5), 5000)
    merged = ig.fit(x)
    monkeypatch.setattr("isinglass.learning.table._WORTH_MERGING", 0)
    plain = ig.fit(x)
    np.testing.assert_allclose(merged.model.J, plain.model.J, atol=1e-3)
    np.testing.assert_allclose(merged.stderr, plain.stderr, rtol=0.05)


def test_rare_columns_that_exclude_each_other_keep_their_edge():
    """Their z score is small, since the coupling has no bound; their deviance is large."""
    category = np.random.default_rng(0).integers(12, size=3000)
    ((_, _, coupling, _),) = ig.fit(category[:, None] == [0, 1]).edges()
    assert coupling < -0.5


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([[1, 2], [2, 1]], {}, "row 1 has 2 in the column 0"),
        (pd.DataFrame({"q": ["y", "maybe"]}), {}, "'maybe' in the column 'q'"),
        ([[1, -1], [0, 1]], {}, "a 0 could mean no or missing"),
        ([[1, None], [0, None]], {}, "no values, so leave them out: 1"),
        ([[1, 0], [1]], {}, "equally long"),
        (np.zeros((0, 3)), {}, "empty"),
        ("votes.csv", {}, "read_data"),
        (pd.DataFrame([[1, 0]], columns=["a", "a"]), {}, "used twice"),
        (SMALL, {"penalty": -1}, "at least 0"),
        (SMALL, {"penalty": "bic"}, "'auto' or a number"),
        (SMALL, {"method": "tap"}, "choose from"),
        (SMALL, {"graph": [(0, 9)]}, "no label 9"),
        (SMALL, {"graph": np.ones((5, 5))}, "6 × 6 adjacency"),
        (SMALL, {"graph": [(0, 1)], "penalty": 0.1}, "only one"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, options, cause):
    assert cause in refusal(ig.fit, data, **options)


@pytest.mark.parametrize("data", [[[1]], [[1], [0]], [[1, 0, 1]], [[1, None], [None, 0]]])
def test_the_least_data_gives_a_model(data):
    found = ig.fit(data, rng=0)
    assert not found.edges() and np.isfinite(found.field_stderr).all()


def test_a_seed_fixes_the_fit_whatever_the_workers():
    x = with_gaps(draws(sparse_model(16, 5), 21_000), 0.01)
    one, two = (ig.fit(x, rng=3, workers=workers) for workers in (1, 2))
    assert one.edges() == two.edges() and (one.model.h == two.model.h).all()


# For each stage of a fit, options under which it takes many seconds on the large table.
LONG_STAGES = {
    "penalty path": {},
    "refit": {"graph": [(k, k + 1) for k in range(199)]},
    "training": {"hidden": 1000},
}


@pytest.fixture(scope="module")
def large_table():
    """Every column depends on many others, and most rows have gaps."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(20_000, 20)) @ rng.normal(size=(20, 200))
    return with_gaps(factors + rng.normal(0, 4, factors.shape) > 0, 0.3)


@pytest.mark.parametrize("stage", LONG_STAGES)
def test_the_time_limit_ends_a_fit_within_a_second(large_table, stage):
    """A fit's stages count steps and not costs, so the nominal clock would stand still."""
    start = clock()
    with pytest.raises(ig.NotConverged, match="time limit"):
        ig.fit(large_table, time_limit=0.5, **LONG_STAGES[stage])
    assert clock() - start < 1.5


@pytest.mark.parametrize("stage", LONG_STAGES)
def test_ctrl_c_ends_a_fit_within_a_second(large_table, stage):
    sent = []

    def interrupt():
        sent.append(clock())
        signal.raise_signal(signal.SIGINT)

    def start_timer(current, fraction):
        if current == stage and fraction > 0 and timer.ident is None:
            timer.start()

    timer = threading.Timer(0.05, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            ig.fit(large_table, progress=start_timer, **LONG_STAGES[stage])
    finally:
        timer.cancel()
    assert clock() - sent[0] < 1


def test_the_model_serves_the_verbs_and_writers(tmp_path):
    frame = pd.DataFrame(SMALL > 0, columns=list("abcdef"))
    model = ig.fit(frame).model
    assert np.abs(ig.marginals(model).mean - SMALL.mean(axis=0)).max() < 4 / np.sqrt(500)
    assert ig.log_probability(model, frame).values.mean() > -6 * np.log(2)
    for name in "m.npz", "m.csv", "m.coo", "m.uai":
        ig.write(model, tmp_path / name, relabel=name in ("m.coo", "m.uai"))
        np.testing.assert_allclose(dense(ig.read(tmp_path / name)), model.J, atol=1e-12)
