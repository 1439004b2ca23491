import numpy as np
import pandas as pd
import pytest
from laws import DATA, law, needs_data, states

import isinglass as ig
from isinglass import sync
from isinglass.sync import blocks, hierarchy, planted, score
from isinglass.sync.block_samples import sample_blocks
from isinglass.sync.side import pair_noise
from isinglass.sync.side_copies import SideCopies


def accuracy(found, truth):
    return (1 + score(found.signs, truth) ** 0.5) / 2


class TestComparisons:
    @pytest.mark.parametrize(
        "y",
        [
            [1, -1, np.nan],
            [1, -1, 0],
            [1, 0, None],
            [True, False, None],
            ["Same", " no ", ""],
            pd.array([True, False, None]),
            np.ma.array([1, 0, 1], mask=[0, 0, 1]),
        ],
    )
    def test_ways_to_say_same_different_and_missing(self, y):
        data = ig.Comparisons.from_edges(pd.Series(["b", "a", "c"], [7, 8, 9]), ["a", "c", "d"], y)
        assert data.labels == ("b", "a", "c", "d") and data.y.tolist() == [1, -1, 0]

    @pytest.mark.parametrize(
        ("i", "y", "message"),
        [
            ([0, 1], [1], "one length"),
            ([0, 1], [1, "maybe"], r"y\[1\]"),
            ([0, 1], [1, np.inf], "infinite"),
            ([0, 1], [0, 3], "different or missing"),
            (["a", None], [1, 1], "missing label"),
        ],
    )
    def test_bad_edges(self, i, y, message):
        with pytest.raises(ig.InputError, match=message):
            ig.Comparisons.from_edges(i, [5, 6], y)

    def test_lattices(self):
        truth = np.random.default_rng(0).choice([-1, 1], (3, 4, 5))
        full = [truth * np.roll(truth, -1, axis) for axis in range(3)]
        short = [np.delete(y, -1, axis) for axis, y in enumerate(full)]
        for ys, periodic, edges in (full, True, 180), (full, False, 133), (short, False, 133):
            data = ig.Comparisons.from_lattice(ys, periodic=periodic)
            assert data.posterior(0.1).energy(truth.ravel()) == pytest.approx(
                -edges * np.log(9) / 2
            )
            assert (ig.synchronize(data).signs == truth * truth[0, 0, 0]).all()
        with pytest.raises(ig.InputError, match="shapes"):
            ig.Comparisons.from_lattice(short, periodic=True)


@pytest.mark.parametrize(
    "anchors", [{}, {"known": {(1, 1): -1}}, {"prior_log_odds": np.linspace(-1, 2, 16)}]
)
@pytest.mark.parametrize("exact", [True, False])
def test_a_4x4_grid_agrees_with_enumeration(anchors, exact, monkeypatch):
    if not exact:
        monkeypatch.setattr(sync.posterior.PosteriorTask, "exact_priority", lambda *_: np.inf)
    data, x = planted((4, 4), 0.15, rng=2)[0], states(16)
    found, model = ig.synchronize(data, p=0.15, rng=0, **anchors), data.posterior(0.15, **anchors)
    assert (found.method == "exact") == exact
    chances = law(model, 1.0) * (x * model.pinned >= 0).all(axis=1)
    right = x * found.signs.ravel()
    right = right if anchors else right * np.sign(right.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(
        found.confidence.ravel(),
        (1 + chances @ right / chances.sum()) / 2,
        atol=0.015 if exact else 0.04,
    )
    expected = chances @ (x[:, [0, 5]] == x[:, [15, 6]]) / chances.sum()
    np.testing.assert_allclose(
        found.agreement([(0, 15), ((1, 1), (1, 2))]), expected, atol=0.015 if exact else 0.04
    )


@pytest.mark.parametrize(
    ("shape", "p", "least", "slack", "count"),
    [
        ((192, 192), 0.08, 0.85, 0.015, 3),
        ((24,) * 3, 0.18, 0.65, 0.015, 2),
        ((8,) * 4, 0.22, 0.45, 0.02, 2),
        ((96, 96), 0.14, 0, 0.06, 3),
        ((64, 64), 0.5, 0, 0.02, 2),
    ],
)
def test_recovery_noise_and_calibration(shape, p, least, slack, count):
    cases = [planted(shape, p, rng=seed) for seed in range(count)]
    runs = [(ig.synchronize(data, rng=0), truth) for data, truth in cases]
    assert np.mean([score(found.signs, truth) for found, truth in runs]) >= least
    assert (
        abs(np.mean([found.confidence.mean() - accuracy(found, truth) for found, truth in runs]))
        < slack
    )
    assert p == 0.5 or abs(np.mean([found.p for found, _ in runs]) - p) < 0.01


def test_confidence_ranks_the_sites():
    data, truth = planted((256, 256), 0.08, rng=0)
    found = ig.synchronize(data, rng=0)
    right = found.signs * truth * np.sign((found.signs * truth).sum()) > 0
    for low, high in (0.5, 0.7), (0.7, 0.95), (0.95, 1.01):
        chosen = (low <= found.confidence) & (found.confidence < high)
        assert abs(right[chosen].mean() - found.confidence[chosen].mean()) < 0.05


def test_a_random_graph_with_real_values_and_a_tail():
    rng, n = np.random.default_rng(0), 4000
    truth = rng.choice([-1, 1], n + 1000)
    i = np.concatenate([np.arange(n), rng.integers(n, size=2 * n), np.arange(n - 1, n + 999)])
    j = np.concatenate([rng.integers(n, size=3 * n), np.arange(n, n + 1000)])
    y = truth[i] * truth[j] + rng.normal(size=len(i))
    found = ig.synchronize(ig.Comparisons.from_edges(i, j, y), rng=0)
    assert found.p == pytest.approx(0.1587, abs=0.015) and found.diagnostics["size_exponent"] == 1
    right = (1 + score(found.signs[:n], truth[:n]) ** 0.5) / 2
    assert right > 0.9 and abs(found.confidence[:n].mean() - right) < 0.015
    assert found.confidence[n + 100 :].mean() < 0.6


def test_components_anchors_and_noiseless_data():
    data = ig.Comparisons.from_edges([*"aabcxxq"], [*"bbcayyr"], [1, 1, -1, -1, -1, -1, np.nan])
    found = ig.synchronize(data, p=0.0, known={"y": 1})
    assert found.components.tolist() == [0, 0, 0, 1, 1, 2, 3] and found.signs[:5].tolist() == [
        1,
        1,
        -1,
        -1,
        1,
    ]
    assert found.confidence.tolist() == [1, 1, 1, 1, 1, 0.5, 0.5]
    assert found.agreement([("a", "b"), ("a", "c"), ("a", "x"), ("q", "q")]).tolist() == [
        1,
        0,
        0.5,
        1,
    ]
    assert ig.synchronize(data).p == ig.synchronize(planted((80, 80), 0)[0]).p == 0
    with pytest.raises(ig.InputError, match="contradict"):
        ig.synchronize(data, p=0, known={"x": 1, "y": 1})
    for options in (
        {"p": 0.7},
        {"known": {"z": 1}},
        {"known": {"a": 0}},
        {"prior_log_odds": [1, 2]},
        {"method": "matching"},
        {"method": "multiscale"},
    ):
        with pytest.raises(ig.InputError):
            ig.synchronize(data, **options)


def test_known_signs_priors_and_side_information_are_used():
    data, truth = planted((64, 64), 0.07, rng=0)
    look = 0.3 * truth + np.random.default_rng(0).normal(size=truth.shape)
    for options in (
        {"known": {(9, 9): truth[9, 9], (40, 40): truth[40, 40], (50, 9): truth[50, 9]}},
        {"prior_log_odds": 0.6 * look},
    ):
        found = ig.synchronize(data, rng=0, **options)
        assert abs((found.signs == truth).mean() - found.confidence.mean()) < 0.02
    scores = [
        score(ig.synchronize(data, p=0.2, rng=0).signs, truth)
        for data, truth in (planted((40, 40), 0.2, eta=eta, reach=4, rng=0) for eta in (0, 1))
    ]
    assert scores[0] < 0.2 < 0.8 < scores[1]


def test_a_truth_that_is_transposed_or_binary_is_refused():
    with pytest.raises(ig.InputError, match=r"shape \(6, 4\)"):
        planted((4, 6), 0.1, truth=np.ones((6, 4)))
    with pytest.raises(ig.InputError, match="0/1"):
        score([1, 0, 1], [1, 0, 1])


def test_workers_change_nothing():
    data = planted((100, 100), 0.09, rng=0)[0]
    one, two = (ig.synchronize(data, workers=k, rng=0) for k in (1, 2))
    assert (one.signs == two.signs).all() and (one.confidence == two.confidence).all()


def test_matching_finds_the_most_likely_labelling():
    rng = np.random.default_rng(0)
    ys = [
        np.where(rng.random(shape) < 0.1, np.nan, rng.normal(size=shape))
        for shape in ((7, 9), (8, 8))
    ]
    data = ig.Comparisons.from_lattice(ys)
    found, model = ig.synchronize(data, p=0.2, method="matching"), data.posterior(0.2)
    assert model.energy(found.signs.ravel()) == pytest.approx(ig.minimize(model).energy)
    with pytest.raises(ig.InputError, match="open"):
        ig.synchronize(planted((6, 6), 0.1, periodic=True)[0], method="matching")


class TestMultiscale:
    def test_the_blocks_interlock_as_in_the_paper(self):
        _, block, joint = blocks.Blocks((36, 36), 12).copies
        assert np.bincount(block)[4] == 144 * 11 / 9 and set(np.bincount(joint[joint >= 0])) == {
            2 * 16
        }
        assert blocks.Blocks((29, 31, 5), 12).grid == (2, 3, 1)

    @pytest.mark.parametrize(("dimension", "loss"), [(2, 60), (3, 296)])
    def test_the_side_information_is_not_used_twice(self, dimension, loss):
        data, _ = planted((30,) * dimension, 0.1, eta=1.0, reach=12, rng=0)
        split = SideCopies(blocks.Blocks(data.shape, 6), data.side, 0.5, np.random.default_rng(0))
        assert 1 / split.eta == pytest.approx(loss, rel=0.01)

    def test_two_blocks_get_independent_copies(self):
        data, truth = planted((48, 48), 0.1, eta=400.0, reach=48, rng=0)
        cover = blocks.Blocks(data.shape, 24)
        split = SideCopies(cover, data.side, 0.5, np.random.default_rng(0))
        site, block, joint = cover.copies
        noises = []
        for own in cover.links[0][0], cover.links[1][0]:
            copies = np.flatnonzero((joint == 0) & (block == own))
            u, v = copies[np.argsort(site[copies])][np.array(np.triu_indices(64, 1))]
            w = split.couplings(u, v) * truth.flat[site[u]] * truth.flat[site[v]]
            assert w.mean() == pytest.approx(
                w.var(), rel=0.3
            )  # a Gaussian look at its Nishimori point
            noises.append(w)
        assert abs(np.corrcoef(*noises)[0, 1]) < 0.08

    def test_simulated_and_stored_side_information_agree(self):
        side = planted((5, 6), 0.1, eta=2.0, reach=2, rng=0)[0].side
        u, v, values = side.everything()
        assert len(u) == (19 * 24 - 30) / 2
        assert (
            sync.SideInformation.stored((5, 6), 2.0, 2, v, u, values).everything()[2] == values
        ).all()
        noise = pair_noise(1, *np.triu_indices(300, 1))
        assert abs(noise.mean()) < 0.02 and abs(noise.std() - 1) < 0.02

    @pytest.mark.parametrize(
        ("u", "v", "message"),
        [
            ([0, 1], [9, 2], "v holds 9; .* 0 to 8"),
            ([-1, 1], [1, 2], "u holds -1"),
            ([0.5, 1], [1, 2], "u holds 0.5"),
            ([0, 1], [1, 2, 3], "one length"),
            ([0, 1], [1, 0], "each pair once"),
        ],
    )
    def test_side_information_names_pairs_of_the_lattice(self, u, v, message):
        with pytest.raises(ig.InputError, match=message):
            sync.SideInformation.stored((3, 3), 2.0, 2, u, v, [0.7, 0.1])

    def test_block_samples_are_as_frustrated_as_the_truth(self):
        data, _ = planted((144, 144), 0.08, rng=0)
        samples = sample_blocks(
            blocks.Blocks(data.shape, 24), data, data.beta(0.08), None, np.random.default_rng(0)
        )
        i, j, y = samples.blocks.inner_edges(data)
        assert np.mean(y * samples.spins[i] * samples.spins[j] < 0) == pytest.approx(
            0.08, abs=0.004
        )

    @pytest.mark.parametrize("vote", [True, False])
    def test_the_hierarchy_mends_a_wrong_joint(self, vote):
        data, truth = planted((9, 9), 0.0, rng=0)
        y = data.y.copy()
        y[0] *= -1
        signs, levels = hierarchy.synchronize_blocks((9, 9), y, 1, vote, np.random.default_rng(0))
        assert levels == [(36, 1), (4, 0)] and abs(signs @ truth.ravel()) >= (79 if vote else 73)

    def test_the_scale_grows_with_the_noise(self):
        scales = []
        for p in 0.02, 0.06:
            data, truth = planted((240, 240), p, rng=0)
            found = ig.synchronize(data, method="multiscale", rng=0)
            sample = ig.Chains(data.posterior(p), 1, initial=truth.ravel(), rng=0)
            sample.sweep(1.0, 200)
            assert score(found.signs, truth) > 0.9 * score(sample.spins[0], truth.ravel())
            scales.append(found.diagnostics["block"])
        assert scales[0] <= 24 < scales[1] <= 120

    def test_noise_falls_with_scale_and_with_side_information(self):
        def run(shape, p, block, eta=0):
            data, truth = planted(shape, p, eta=eta, reach=2 * block, rng=1)
            found = ig.synchronize(data, p=p, method=ig.Multiscale(block=block), rng=0)
            return sync.renormalized(found, truth).p, score(found.signs, truth)

        (small, _), (middle, _), (large, R) = (
            run((144, 144), 0.05, block) for block in (6, 12, 24)
        )
        assert small > middle > large and R > 0.9 * 0.96
        assert run((60, 60), 0.1, 12, 12)[0] < run((60, 60), 0.1, 12)[0] - 0.1
        assert run((20, 14, 13), 0.1, 6)[1] > 0.8


@needs_data
def test_highland_tribes():
    found = ig.synchronize(ig.read_comparisons(DATA / "signed" / "highlandtribes.txt"), rng=0)
    assert "".join(np.where(found.signs > 0, "0", "1")) == "0011111111111100"
