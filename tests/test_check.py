import dimod
import numpy as np
import pytest

import isinglass as ig

MODEL = ig.models.lattice((10, 10), h=np.random.default_rng(0).normal(0, 0.5, 100), rng=0)


@pytest.fixture(scope="module")
def spins():
    return ig.sample(MODEL, 1.2, rng=1).spins


def test_true_samples_pass_and_the_error_covers():
    checks = [
        ig.check(
            MODEL, ig.sample(MODEL, 1.2, n_samples=200, rng=k), beta=[1.2, None][k % 2], rng=99 + k
        )
        for k in range(40)
    ]
    assert all(check.consistent for check in checks)
    assert 0.7 < np.std([(check.beta - 1.2) / check.stderr for check in checks]) < 1.3


def test_a_wrong_sign(spins):
    found = ig.check(ig.Ising(-MODEL.J, -MODEL.h), spins)
    assert (
        not found.consistent
        and found.beta == pytest.approx(-1.2, abs=0.05)
        and "sign" in found.reason
    )
    assert not ig.check(ig.Ising(MODEL.J, -MODEL.h), spins, rng=0).consistent


def test_doubled_couplings(spins):
    assert not ig.check(ig.Ising(2 * MODEL.J, MODEL.h), spins, rng=0).consistent
    found = ig.check(ig.Ising(2 * MODEL.J, 2 * MODEL.h), spins, beta=1.2, rng=0)
    assert not found.consistent and found.beta == pytest.approx(0.6, abs=0.03)


def test_a_short_run_and_a_stuck_one():
    short = ig.Chains(MODEL, 1000, rng=0)
    short.sweep(1.2, 10)
    assert not ig.check(MODEL, short.spins, rng=0).consistent
    magnet = ig.models.lattice((10, 10), couplings="ferro")
    stuck = ig.Chains(magnet, 500, initial=np.ones(100), rng=0)
    stuck.sweep(0.7, 50)
    assert not ig.check(magnet, stuck.spins, beta=0.7, rng=0).consistent


def test_copies_and_quenched_states(spins):
    assert not ig.check(MODEL, spins[:5], counts=[200] * 5, rng=0).consistent
    found = ig.check(MODEL, [ig.minimize(MODEL).spins] * 9)
    assert not found.consistent and found.beta == np.inf


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_a_sample_set_with_sorted_columns_and_counts(vartype):
    model = ig.Ising.from_edges(["x10", "x2"], ["x2", "x1"], [1.0, -0.4], [0.8, 0, -0.3])
    drawn = ig.sample(model, 0.9, n_samples=5000, rng=0)
    reads = dimod.SampleSet.from_samples(
        (drawn.spins, model.labels), "SPIN", drawn.energies, sort_labels=True
    )
    reads = reads.aggregate().change_vartype(vartype)
    assert list(reads.variables) != list(model.labels) and len(reads) == 8
    found = ig.check(model, reads, rng=1)
    assert found.consistent and found.beta == pytest.approx(ig.check(model, drawn, rng=1).beta)


def test_bad_samples(spins):
    for samples, options in (
        (spins[:, 1:], {}),
        (spins * 2, {}),
        (spins[:1], {}),
        (spins, {"counts": [1]}),
        (spins, {"labels": range(1, 101)}),
    ):
        with pytest.raises(ig.InputError):
            ig.check(MODEL, samples, **options)
