"""The noise models of `synchronize`: it finds the right one, or says that none fits."""

import numpy as np
import pytest
from laws import DATA, needs_data

import isinglass as ig
from benchmarks import comparisons as kinds


def case_of(size, degree, *rates, seed=0, **options):
    rng = np.random.default_rng(seed)
    return kinds.observed(rng, kinds.random_graph(rng, size, degree), *rates, **options)


def solved_as_if_told(case, **options):
    """The result, after a check against belief propagation with the true rates."""
    found = ig.synchronize(case.data, rng=0, **options)
    told = kinds.by_propagation(case.posterior, np.random.default_rng(0))
    accuracy = kinds.is_right(found.signs, case.truth).mean()
    assert accuracy > max(kinds.is_right(told, case.truth).mean() - 0.015, 0.8)
    assert found.confidence.mean() == pytest.approx(accuracy, abs=0.02)
    assert found.diagnostics["misfit"] is None
    return found


def test_the_simple_model_is_kept():
    found = solved_as_if_told(case_of(2500, 6, 0.15))
    assert found.false_same == found.false_different == found.p
    assert (found.share, found.source_error) == (0.5, None)
    assert found.p == pytest.approx(0.15, abs=3 * found.p_stderr)


@pytest.mark.parametrize("scale", [2.0**600, 2.0**-600])
def test_the_units_of_the_verdicts_do_not_matter(scale):
    data = case_of(2100, 5, 0.08).data
    scaled = ig.Comparisons.from_edges(data.i, data.j, scale * data.y)
    found, expected = (ig.synchronize(each, rng=0) for each in (scaled, data))
    assert found.p_stderr == expected.p_stderr > 0
    assert (found.confidence == expected.confidence).all()


def test_two_error_rates():
    case = case_of(2100, 12, 0.55, 0.02)
    found = solved_as_if_told(case)
    assert (found.false_same, found.false_different) == pytest.approx((0.55, 0.02), abs=0.02)
    symmetric = ig.synchronize(case.data, noise="symmetric", rng=0)
    assert symmetric.false_same == symmetric.false_different


def test_groups_of_unequal_size():
    case = case_of(2500, 4, 0.2, share=0.9)
    found = solved_as_if_told(case)
    assert found.share == pytest.approx(0.9, abs=0.02)
    assert kinds.is_right(found.signs, case.truth).mean() > np.mean(case.truth > 0) + 0.01


@pytest.mark.parametrize(
    "errors", [[0.05, 0.1, 0.3, 0.45], [0.05, 0.1, 0.2, 0.3, 0.5, 0.5, 0.5, 0.85]]
)
def test_each_source_gets_its_own_error(errors):
    """The second panel shows no order until its good members are given more weight."""
    found = solved_as_if_told(case_of(2100, 10, errors))
    assert found.source_error == pytest.approx(dict(enumerate(errors)), abs=0.04)


@pytest.mark.parametrize("is_reversed", [True, False])
def test_copies_of_pure_noise_are_no_evidence(is_reversed):
    data = case_of(600, 6, 0.5).data
    i, j = (data.j, data.i) if is_reversed else (data.i, data.j)
    twice = ig.Comparisons.from_edges(np.r_[data.i, i], np.r_[data.j, j], np.r_[data.y, data.y])
    assert ig.synchronize(twice, rng=0).confidence.mean() < 0.56


def test_independent_verdicts_in_both_directions_both_count():
    rng = np.random.default_rng(0)
    ends = kinds.band(rng, 500, cover=2)
    data = kinds.observed(rng, np.hstack([ends, ends[::-1]]), 0.1).data
    assert np.count_nonzero(data.counted_once.y) == len(data.y)
    assert ig.synchronize(data, rng=0).p == pytest.approx(0.1, abs=0.025)


def test_three_groups_do_not_pass_for_two():
    rng = np.random.default_rng(0)
    i, j = kinds.random_graph(rng, 2100, 12)
    group = rng.integers(3, size=2100)
    says_same = (group[i] == group[j]) ^ (rng.random(len(i)) < 0.03)
    found = ig.synchronize(ig.Comparisons.from_edges(i, j, says_same), rng=0)
    pairs = rng.integers(2000, size=(5000, 2))
    differ = pairs[group[pairs[:, 0]] != group[pairs[:, 1]]]
    assert "two groups do not explain" in found.summary()
    assert np.mean(found.agreement(differ) > 0.9) < 0.01 and found.confidence.mean() < 0.85


def test_items_that_belong_to_neither_group_lower_confidence():
    rng = np.random.default_rng(0)
    i, j = kinds.random_graph(rng, 2500, 10)
    truth, is_neutral = rng.choice([-1, 1], 2500), rng.random(2500) < 0.2
    is_wrong = rng.random(len(i)) < np.where(is_neutral[i] | is_neutral[j], 0.5, 0.03)
    data = ig.Comparisons.from_edges(i, j, (truth[i] == truth[j]) ^ is_wrong)
    found, told = ig.synchronize(data, rng=0), ig.synchronize(data, p=0.15, rng=0)
    accuracy = kinds.is_right(found.signs, truth[: data.n]).mean()
    assert found.diagnostics["misfit"] == "uneven items"
    assert abs(found.confidence.mean() - accuracy) < 0.03 < told.confidence.mean() - accuracy


def test_the_error_of_p_covers():
    runs = (ig.synchronize(ig.sync.planted((128, 128), 0.04, rng=k)[0], rng=k) for k in range(10))
    scores = [(found.p - 0.04) / found.p_stderr for found in runs]
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.6


@needs_data
def test_bitcoin_ratings_are_predicted_and_flagged():
    ratings = np.loadtxt(DATA / "signed" / "bitcoin_alpha.csv", int, delimiter=",")
    found, auc, by_rates = kinds.held_out_auc(*ratings.T, np.random.default_rng(0))
    assert found.diagnostics["misfit"] and auc > by_rates - 0.03 > 0.8
