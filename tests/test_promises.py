"""Seeds, scales, edge cases, limits and interruptions, for every verb."""

import dataclasses
import multiprocessing
import pickle
import select
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from laws import law, log_z, random_model, states

import isinglass as ig

METHODS = ["auto", "annealing", "population", "tempering"]
GRID = ig.models.lattice((6, 6, 6), h=0.1, rng=0)


def answers(model, beta, **options):
    return [
        ig.sample(model, beta, n_samples=300, **options).spins,
        ig.log_partition(model, beta, tol=0.1, **options).value,
        ig.marginals(model, beta, tol=0.03, **options).mean,
    ]


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_fixes_the_result_whatever_runs_it(method):
    expected = answers(GRID, 0.5, method=method, rng=3, workers=1)
    with ThreadPoolExecutor(3) as pool:
        for options in {"workers": 3}, {"executor": pool}:
            np.testing.assert_equal(
                answers(GRID.replace(), 0.5, method=method, rng=3, **options), expected
            )


def test_worker_processes_give_the_same_result():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert (
            ig.log_partition(GRID, 0.5, rng=1, executor=pool).value
            == ig.log_partition(GRID, 0.5, rng=1).value
        )


def test_seeds_of_every_kind():
    first, second = ig.sample(GRID, 0.3, n_samples=5), ig.sample(GRID, 0.3, n_samples=5)
    assert (first.spins != second.spins).any()
    assert (ig.sample(GRID, 0.3, n_samples=5, rng=first.seed).spins == first.spins).all()
    for seed in 0, 2**63:
        both = [
            ig.sample(GRID, 0.3, n_samples=5, rng=rng).spins
            for rng in (seed, np.random.default_rng(seed))
        ]
        assert (both[0] == both[1]).all()


def value(seed):
    return ig.log_partition(GRID, 0.5, rng=seed).value


@pytest.mark.filterwarnings("ignore:.*fork")
def test_calls_in_threads_and_after_a_fork():
    expected = [value(1), value(2)]
    for pool in ThreadPoolExecutor(2), ProcessPoolExecutor(2, multiprocessing.get_context("fork")):
        with pool:
            assert list(pool.map(value, [1, 2])) == expected


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("factor", [1e-3, 1e40, 2.0**-600])
def test_scale_does_not_matter(method, factor):
    model = random_model(9, 0)
    scaled = ig.Ising(factor * model.J, factor * model.h)
    expected = answers(model, 0.8, method=method, rng=0)
    for found, wanted in zip(
        answers(scaled, 0.8 / factor, method=method, rng=0), expected, strict=True
    ):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
class TestEdges:
    def test_no_spins_and_one(self, method):
        empty, one = ig.Ising(np.zeros((0, 0)), offset=5), ig.Ising([[0]], offset=5)
        assert ig.sample(empty, n_samples=3, method=method).spins.shape == (3, 0)
        assert ig.log_partition(empty, 2.0, method=method).value == -10
        assert ig.log_partition(one, 2.0, method=method).value == pytest.approx(np.log(2) - 10)
        assert ig.marginals(one, method=method).mean.tolist() == [0]
        assert (
            ig.minimize(empty, method=method).energy == ig.minimize(one, method=method).energy == 5
        )
        assert ig.observables(empty, [1.0], method=method).energy.tolist() == [5]

    @pytest.mark.parametrize("beta", [0.0, 1000.0])
    def test_extreme_betas(self, method, beta):
        model = random_model(5, 1)
        found = ig.log_partition(model, beta, method=method, rng=0)
        means = ig.marginals(model, beta, method=method, rng=0)
        assert abs(found.value - log_z(model, beta)) <= 4 * found.stderr + 1e-9
        assert (np.abs(means.mean - law(model, beta) @ states(5)) <= 4 * means.stderr + 1e-9).all()

    def test_couplings_of_1e9_beside_1(self, method):
        model = ig.Ising.from_edges(
            [0, 1, 2], [1, 2, 3], [1e9, 1, 1e9], [0.5, 0, 0, 0], offset=1e18
        )
        found = ig.marginals(model, method=method, rng=0)
        assert (
            np.abs(found.mean - np.tanh(0.5) * np.tanh([99, 99, 1, 1])) <= 4 * found.stderr + 1e-9
        ).all()

    def test_fixed_spins(self, method):
        model = random_model(6, 2).replace(fixed={1: -1})
        rest, options = model.condition({1: -1}), {"method": method, "rng": 0}
        found = ig.log_partition(model, **options)
        assert abs(found.value - log_z(rest, 1)) <= 4 * found.stderr + 1e-9
        assert (
            ig.marginals(model, **options).mean[1]
            == ig.minimize(model, time_limit=0.2, **options).spins[1]
            == -1
        )
        assert (ig.sample(model, n_samples=9, **options).spins[:, 1] == -1).all()
        assert ig.log_probability(model, [[1]], labels=[1], **options).values[0] == -np.inf


def test_what_doubles_cannot_hold_is_refused():
    with pytest.raises(ig.NotConverged, match="double precision"):
        ig.sample(ig.Ising.from_edges([0, 1], [1, 2], [1e18, 1.0]), method="monte-carlo")


@pytest.mark.parametrize("limit", [1e-3, 1.0])
@pytest.mark.parametrize("verb", [ig.sample, ig.log_partition, ig.marginals])
def test_out_of_time_carries_the_best_result(verb, limit):
    with pytest.raises(ig.NotConverged, match="would need") as caught:
        verb(ig.models.lattice((16, 16, 16), h=0.1, rng=0), 5.0, time_limit=limit, rng=0)
    assert pickle.loads(pickle.dumps(caught.value)).result.seed == 0


def test_a_hopeless_tolerance_is_refused_early():
    with pytest.raises(ig.NotConverged) as caught:
        ig.log_partition(ig.models.sk(200, rng=0), 0.9, tol=1e-6, rng=0)
    assert caught.value.result.diagnostics["seconds"] < 60


@pytest.mark.parametrize(
    "options",
    [
        {"beta": -1},
        {"beta": np.nan},
        {"beta": [1, 2]},
        {"n_samples": 0},
        {"n_samples": 10**14},
        {"rng": -1},
        {"workers": 0},
        {"time_limit": -1},
        {"method": "amp"},
        {"progress": "yes"},
    ],
)
def test_bad_arguments(options):
    with pytest.raises(ig.InputError):
        ig.sample(GRID, **options)


def test_a_misspelt_keyword():
    with pytest.raises(TypeError):
        ig.sample(GRID, nsamples=3)


def test_results_are_frozen_short_and_picklable():
    model = random_model(4, 0)
    for result in (
        ig.sample(model),
        ig.log_partition(model),
        ig.marginals(model),
        ig.minimize(model),
    ):
        assert len(repr(pickle.loads(pickle.dumps(result)))) < 120
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.method = "other"


def test_overlaps_pair_other_runs_and_do_not_overflow():
    drawn = ig.sample(ig.Ising(np.zeros((300, 300)), np.full(300, 50.0)), n_samples=10)
    assert drawn.overlaps().tolist() == [1] * 5
    split = dataclasses.replace(
        drawn, run=np.arange(10) // 5, spins=np.repeat(np.int8([[1], [-1]]), 5, axis=0)
    )
    assert (split.overlaps() == -1).all()


def test_progress_is_reported():
    seen = []
    ig.log_partition(GRID, 0.5, progress=lambda *report: seen.append(report))
    assert seen and all(stage and 0 <= fraction <= 1 for stage, fraction in seen)


LONG_CALLS = [
    "ig.Chains(ig.models.sk(500), 256).sweep(1.0, 10**9 if long else 1)",
    "ig.sample(ig.models.lattice((20, 20, 20)), 3.0 if long else 0.1, time_limit=None)",
    "ig.log_partition(ig.models.sk(36 if long else 20), method='exact', time_limit=None)",
    "ig.log_partition(ig.models.lattice((500, 500) if long else (40, 40)), method='exact')",
    "ig.minimize(ig.models.sk(500), time_limit=99 if long else 0.1)",
    "ig.sample(ig.models.sk(50), method=ig.GlauberAnnealing(10**9 if long else 1))",
    "ig.synchronize(ig.sync.planted((1000, 1000) if long else (9, 9), 0.1)[0], method='matching')",
]
INTERRUPTED = """
import isinglass as ig
try:
    for long in False, True:  # the short call compiles
        {}
        print(flush=True)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_a_call_within_a_second(call):
    command = [sys.executable, "-c", INTERRUPTED.format(call)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            answered, _, _ = select.select([child.stdout], [], [], 1.0)
            assert answered and child.stdout.readline() == "stopped\n"
        finally:
            child.kill()
