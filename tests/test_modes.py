"""Modes that cooling passes by, and constraints that single flips cannot cross."""

import itertools

import numpy as np
import pytest
from laws import assert_law, law, log_z, p_value, random_model, states
from scipy.linalg import block_diag
from scipy.special import logsumexp

import isinglass as ig
from benchmarks import calibration, families, traps
from isinglass.chains import rows
from isinglass.chains.constraints import constraint_swaps
from isinglass.montecarlo.modes.attempt import AuditedRounds
from isinglass.montecarlo.modes.audit import Audit
from isinglass.montecarlo.modes.claim import Claim
from isinglass.montecarlo.modes.region import Region
from isinglass.montecarlo.modes.spectral import Relaxation
from isinglass.montecarlo.runs import WeightedStates

RIVALS = traps.exclusive_groups([100, 10, 30], [1, 13.2, 1])  # two modes have about equal weight
OPTIONS = {"method": "monte-carlo", "rng": 0}
QUICK = "rival_groups", "late_field", "hidden_latch", "many_bids"


@pytest.mark.parametrize(
    "family",
    [family for family in traps.ALONE if family.__name__ in QUICK] + traps.BESIDE_BULK[:1],
    ids=lambda family: family.__name__,
)
def test_a_slice_of_the_calibration(family):
    misses = calibration.trial(family, 1000, time_limit=None, marginal_tol=0.03)[:3]
    assert np.abs(misses).max() < 4.5


@pytest.mark.parametrize("method", ["annealing", "population", "tempering"])
def test_every_method_weighs_the_modes(method):
    found = ig.log_partition(RIVALS.model, method=method, rng=0)
    assert abs(found.value - RIVALS.log_z) < 4 * found.stderr
    means = ig.marginals(RIVALS.model, tol=0.03, method=method, rng=0)
    assert (np.abs(means.mean - RIVALS.mean) < 4 * means.stderr).all()


@pytest.mark.parametrize(("name", "seed"), [("rival_groups", 3001), ("mirrored_rivals", 30008)])
def test_a_light_mode_that_captures_every_probe_hides_no_rival(name, seed):
    """A prize is above the penalty, so one spin of a small group does not keep out the other."""
    rng = np.random.default_rng([seed, sum(name.encode())])
    case = traps.disguised(getattr(traps, name)(rng), rng)
    found = ig.log_partition(case.model, method="monte-carlo", rng=rng)
    assert abs(found.value - case.log_z) < 4 * found.stderr


def test_a_mode_is_found_beside_others_that_leave_no_value_rare():
    """A memory and its mirror image are sampled, and a second memory has a tenth of the weight."""
    rng = np.random.default_rng([4000, sum(b"hopfield")])
    case = families.hopfield(rng)
    found = ig.log_partition(case.model, case.beta, method="monte-carlo", rng=rng)
    assert abs(found.value - case.log_z) < 4 * found.stderr


@pytest.mark.parametrize("method", ["population", "monte-carlo"])
def test_a_mode_that_a_few_runs_stray_into_gets_its_whole_weight(method):
    """It has 14% of the probability, and small populations give it 2%."""
    rng = np.random.default_rng([10002, sum(b"bid_in_glass")])
    case = traps.disguised(traps.bid_in_glass(rng), rng)
    found = ig.log_partition(case.model, method=method, rng=rng)
    assert abs(found.value - case.log_z) < 3 * found.stderr


@pytest.mark.parametrize("kind", ["frozen rivals", "latch"])
def test_log_z_where_the_chains_mix_only_once_they_are_past_a_jump(kind):
    if kind == "latch":
        case = families.latch(np.random.default_rng([10000, sum(b"latch")]))
    else:
        case = traps.exclusive_groups([200, 8, 4], [5, 126, 245])
    found = ig.log_partition(case.model, case.beta, **OPTIONS)
    assert abs(found.value - case.log_z) < 4 * found.stderr
    assert "modes" in found.diagnostics


def test_without_the_audit_the_same_call_is_wrong(monkeypatch):
    monkeypatch.setattr(AuditedRounds, "audited", lambda self, plan, review: review)
    found = ig.marginals(RIVALS.model, **OPTIONS)
    assert (np.abs(found.mean - RIVALS.mean) > 10 * found.stderr).any()


def test_observables_across_a_first_order_transition():
    betas = [0.5, 0.9, 1.0, 1.1]
    found = ig.observables(RIVALS.model, betas, **OPTIONS)
    sizes, firsts = [100, 10, 30], [0, 100, 110]
    J, h = RIVALS.model.J[np.ix_(firsts, firsts)], RIVALS.model.h[firsts]
    expected = [traps.communities(sizes, J, h, beta).mean.mean() for beta in betas]
    assert (np.abs(found.magnetisation - expected) < 4 * found.stderr["magnetisation"]).all()
    assert expected[1] > 0 and expected[3] < -0.8


def test_a_planted_state_behind_a_first_order_transition():
    case = traps.wishart(np.random.default_rng(5))
    found = ig.log_partition(case.model, case.beta, **OPTIONS)
    assert abs(found.value - case.log_z) < 4 * found.stderr + 0.002


def test_a_planted_state_that_all_but_a_few_runs_reach():
    rng = np.random.default_rng([30001, sum(b"wishart_and_bulk")])
    case = traps.BESIDE_BULK[traps.FAMILIES.index(traps.wishart)](rng)
    found = ig.log_partition(case.model, case.beta, method="monte-carlo", rng=rng, time_limit=60)
    assert abs(found.value - case.log_z) < 4 * found.stderr


def least_squares(n, equations, seed):
    """The planted Wishart model, and its ground state."""
    rng = np.random.default_rng(seed)
    w, planted = rng.normal(size=(n, equations)), rng.choice([-1, 1], n)
    w = planted[:, None] * (w - w.mean(axis=0))
    return ig.Ising(-w @ w.T / n * (1 - np.eye(n))), planted


def test_a_planted_state_that_no_search_finds_is_not_left_out(monkeypatch):
    monkeypatch.setattr("isinglass.montecarlo.modes.attempt._LONG_SEARCH", 1e7)  # to save time
    (model, planted), beta = least_squares(200, 150, 0), 6.0
    with pytest.raises(ig.NotConverged, match="planted solution"):
        ig.log_partition(model, beta, tol=0.2, rng=0)
    found = ig.log_probability(model, [planted], beta=beta, tol=0.2, rng=0)
    assert found.values[0] == pytest.approx(-np.log(2), abs=0.3)  # it has a mirror image


def test_frozen_spins_beside_a_liquid_hide_neither_it_nor_a_mirror_image(monkeypatch):
    monkeypatch.setattr("isinglass.montecarlo.modes.attempt._LONG_SEARCH", 1e7)
    (liquid, planted), beta = least_squares(200, 150, 0), 6.0
    J = block_diag(liquid.J, 0.1 * ig.models.sk(150, rng=0).J)
    J[0, 200] = J[200, 0] = 0.001
    model, row = ig.Ising(J, np.repeat([0, 2], [200, 150])), np.append(planted, np.ones(150))
    with pytest.raises(ig.NotConverged, match="planted solution"):
        ig.log_partition(model, beta, tol=0.2, rng=0)
    found = ig.log_probability(model, [row], beta=beta, tol=0.2, rng=0)
    assert found.values[0] == pytest.approx(-np.log(2), abs=0.3)


def test_the_same_liquid_is_answered_where_it_outweighs_that_state():
    (model, planted), beta = least_squares(200, 150, 0), 4.0
    found = ig.log_partition(model, beta, tol=0.2, rng=0)
    assert found.value > -beta * model.energy(planted) + 5


@pytest.mark.parametrize("kept", [1.0, 0.1])
def test_the_lowest_state_must_be_sampled_as_often_as_log_z_says(kept):
    model, beta, rng = ig.models.sk(16, rng=1), 8.0, np.random.default_rng(0)
    chances = law(model, beta)
    chances[chances > 0.99 * chances.max()] *= kept
    drawn = rows.pack(rng.choice(states(16), 1024, p=chances / chances.sum()).astype(np.int8))
    claim = Claim(
        beta=beta,
        states=WeightedStates(drawn[:, None], np.zeros(1024)),
        log_z=np.full(1024, log_z(model, beta)),
        gap=None,
        resolution=0.01,
        is_stuck=False,
    )
    missed = Audit(model, claim, np.zeros((0, 16), np.int8), 1e6, rng).missed_modes([])
    assert bool(missed) == (kept < 1)


def test_a_state_that_is_asked_about_counts_as_evidence(monkeypatch):
    """With no starts of its own, the audit finds the mode only through the row."""
    monkeypatch.setattr(
        "isinglass.montecarlo.modes.audit.varied_starts", lambda model, beta, sampled, *_: sampled
    )
    monkeypatch.setattr(Relaxation, "rounded", lambda self, count, rng: np.ones((0, 140), np.int8))
    case = traps.exclusive_groups([100, 10, 30], [1, 15, 1])
    assert ig.log_partition(case.model, **OPTIONS).value < case.log_z - 10
    row = np.repeat([-1, 1, -1], [100, 10, 30])
    found = ig.log_probability(case.model, [row], **OPTIONS)
    assert found.values[0] <= 0
    assert abs(found.values[0] + case.model.energy(row) + case.log_z) < 4 * found.stderr[0]


def test_the_modes_of_a_region_add_up_to_its_z_even_if_they_overlap():
    model, rng = random_model(8, 0), np.random.default_rng(0)
    region, modes = Region(model, np.arange(8)), rng.uniform(-0.6, 0.6, (3, 8))
    fields = np.tile(model.h, (20_000, 1))
    annealed = [region.anneal(1.0, fields, modes, mode, 6, rng) for mode in range(3)]
    weights = np.exp([own.log_weights + own.log_shares for own in annealed])
    error = weights.sum(axis=0).std() / np.sqrt(20_000)
    assert abs(weights.sum(axis=0).mean() - np.exp(log_z(model, 1.0))) < 4 * error
    assert abs(weights.sum(axis=0).mean() - np.exp(log_z(model, 1.02))) > 4 * error
    means = np.einsum("mk,mki->i", weights, [own.spins for own in annealed]) / weights.sum()
    np.testing.assert_allclose(means, law(model, 1.0) @ states(8), atol=0.02)


def constrained(groups, total, n, seed=0):
    """Random costs, and a penalty unless each group has ``total`` variables at 1."""
    Q = np.diag(np.random.default_rng(seed).normal(size=n))
    for group in groups:
        Q[np.ix_(group, group)] += 30 * (1 - 2 * total * np.eye(len(group)))
    return ig.Ising.from_qubo(Q, offset=30 * total**2 * len(groups))


class TestSwaps:
    @pytest.mark.parametrize("kind", ["cardinality", "assignment"])
    def test_they_reach_the_law_where_sweeps_are_stuck(self, kind):
        grid = np.arange(9).reshape(3, 3)
        groups, total = ([grid.ravel()], 3) if kind == "cardinality" else ([*grid, *grid.T], 1)
        model = constrained(groups, total, 9)
        chains = ig.Chains(model, 20_000, initial=2 * np.eye(3).ravel() - 1, rng=0)
        chains.sweep(1.0, 20)
        assert p_value(chains.spins, law(model, 1.0)) < 1e-4
        for _ in range(80):
            chains.swap(1.0)
        assert_law(chains.spins, model, 1.0, off=1.1)

    def test_they_are_found_whichever_way_the_spins_are_defined(self):
        case = traps.one_hot(np.random.default_rng(0))
        disguised = traps.disguised(case, np.random.default_rng(0)).model
        assert len(np.unique(constraint_swaps(disguised).sets)) == disguised.n

    def test_in_a_large_group_they_favour_the_members_near_the_cutoff(self):
        model, costs = (
            constrained([np.arange(200)], 5, 200),
            np.random.default_rng(0).normal(size=200),
        )
        turns = np.bincount(constraint_swaps(model).sets.ravel())[np.argsort(costs)]
        assert turns[2:8].min() > 4 * turns[100:].mean() and turns.min() > 0

    def test_glasses_have_none(self):
        for model in ig.models.sk(200, rng=0), ig.models.lattice((9, 9, 9), couplings="bimodal"):
            assert not len(constraint_swaps(model).sets)

    def test_choosing_five_of_forty(self):
        model, costs = constrained([np.arange(40)], 5, 40), np.random.default_rng(0).normal(size=40)
        chosen = np.array(list(itertools.combinations(range(40), 5)))
        log_weights = -costs[chosen].sum(axis=1)
        found = ig.log_partition(model, rng=0)
        assert abs(found.value - logsumexp(log_weights)) < 4 * found.stderr
        chances = np.exp(log_weights - logsumexp(log_weights)).repeat(5)
        means = ig.marginals(model, rng=0)
        expected = 2 * np.bincount(chosen.ravel(), chances) - 1
        assert (np.abs(means.mean - expected) < 4.5 * means.stderr).all()
