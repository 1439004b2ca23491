import numpy as np
import pytest
from laws import DATA, needs_data, side_by_side

import isinglass as ig


@pytest.mark.parametrize("method", ["monte-carlo", "annealing", "population", "tempering"])
def test_the_search_finds_the_proven_minimum(method):
    model = ig.models.lattice((12, 12), h=0.1, rng=0).replace(offset=7.0)
    proven = ig.minimize(model)
    found = ig.minimize(model, target=proven.energy, method=method, time_limit=60, rng=0)
    assert (proven.optimal, found.optimal) == (True, False)
    assert found.energy == model.energy(found.spins) == pytest.approx(proven.energy)


def test_a_missed_target_returns_the_best_state():
    model = ig.models.sk(300, rng=0)
    for limit in 1e-4, 0.5:
        found = ig.minimize(model, target=-1e9, time_limit=limit, rng=0)
        assert not found.optimal and found.energy < -0.7 * 300


def test_a_state_that_satisfies_everything_is_optimal():
    assert ig.minimize(ig.Ising(1 - np.eye(100), np.ones(100)), time_limit=600).optimal


def test_workers_do_not_change_a_search_that_meets_its_target():
    model = ig.models.lattice((8, 8, 8), rng=0)
    target = ig.minimize(model, time_limit=0.3, rng=0).energy + 0.5
    one, two = (ig.minimize(model, target=target, time_limit=60, workers=k, rng=1) for k in (1, 2))
    assert (one.spins == two.spins).all()


@pytest.mark.parametrize(
    ("method", "name"), [(ig.Annealing, "sweeps"), (ig.Population, "size"), (ig.Tempering, "steps")]
)
def test_a_search_starts_from_its_settings(method, name):
    """The target is met by the first round, whose strength is the setting's."""
    model = ig.models.lattice((6, 6, 6), rng=0)
    weak, strong = (
        ig.minimize(model, target=0, method=method(**{name: value}), rng=0) for value in (2, 400)
    )
    assert strong.energy < weak.energy
    with pytest.raises(ig.InputError, match=name):
        method(**{name: "junk"})


def test_a_target_applies_to_the_sum_of_the_parts():
    parts = [ig.models.sk(50, rng=seed) for seed in range(3)]
    lowest = sum(ig.minimize(part, time_limit=0.1, rng=0).energy for part in parts)
    model = side_by_side(*parts).replace(offset=5.0)
    found = ig.minimize(model, target=lowest + 5, time_limit=None, rng=1)
    assert found.energy == pytest.approx(lowest + 5) and found.diagnostics["parts"] == 3


def test_a_search_must_end():
    with pytest.raises(ig.InputError, match="never end"):
        ig.minimize(ig.models.sk(50), time_limit=None)


@needs_data
@pytest.mark.parametrize(
    ("name", "best"),
    [("G1.txt", 11624), ("G11.txt", 564), ("t3g6_5555", 17434469), ("ising2.5-100_5555", 2460049)],
)
def test_published_cuts(name, best):
    model = ig.read(DATA / "maxcut" / name)
    energy = -model.edges[2].sum() - 2 * best  # of a state that makes that cut
    assert ig.minimize(model, target=energy, rng=0).energy == energy


@needs_data
@pytest.mark.parametrize(
    ("name", "sign", "best"),
    [
        ("triplets/chimera128_001.txt", 1, -210.933333),
        ("triplets/chimera512_J124_001.txt", 1, -2309),
        ("matrices/JOrig_0000.mat", 1, -858),
        ("matrices/G11.mtx", -1, 34 - 2 * 564),
        ("qubo/smallestTest.qubo", 1, -2.5),
        ("qubo/bqp50_1.qubo", 1, -5176),
        ("qubo/bqp50_1.qubo", -1, -2098),
        ("qubo/bqp250_1.qubo", -1, -45607),
    ],
)
def test_published_energies(name, sign, best):
    model = (
        ig.read(DATA / name, "coo", vartype="spin") if "chimera" in name else ig.read(DATA / name)
    )
    model = ig.Ising(sign * model.J, sign * model.h, offset=sign * model.offset)
    assert ig.minimize(model, target=best + 1e-4, rng=0).energy == pytest.approx(best, abs=1e-4)
