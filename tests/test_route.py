"""The route: parts, the choice of solvers, falling back, and refusals."""

import inspect
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
from laws import law, log_z, random_model, side_by_side, states

import isinglass as ig
from benchmarks import families


class Ring(ig.Solver):
    """A solver from outside the package: log Z of a ring with no field, in closed form."""

    name, family = "ring", "exact"

    def cost(self, model, need):
        degrees = np.bincount(np.append(*model.edges[:2]), minlength=model.n)
        return model.n if (degrees == 2).all() and not model.h.any() else np.inf

    def log_partition(self, model, beta, rng):
        x = beta * model.edges[2]
        value = np.log(2 * np.cosh(x)).sum() + np.log1p(np.tanh(x).prod())
        return ig.LogPartition(value=value, stderr=0.0, beta=beta)


def ring(n):
    return ig.models.lattice(n, periodic=True, rng=0).replace(offset=2.0)


class TestASolverFromOutside:
    def test_a_verb_uses_it(self):
        found = ig.log_partition(ring(9), 0.7, method=Ring())
        assert found.value == pytest.approx(log_z(ring(9), 0.7))
        assert (found.method, found.diagnostics["solver"]) == ("exact", "ring")
        assert found.curve.log_z[-1] == pytest.approx(found.value)

    def test_it_competes_for_each_part(self):
        model = side_by_side(ring(500), ig.models.sk(22, rng=0))
        found = ig.log_partition(model, method=["auto", Ring()])
        assert found.diagnostics["solver"] == "product-enumeration, ring"
        assert found.value == pytest.approx(ig.log_partition(model).value)

    def test_it_takes_only_the_tasks_that_it_defines(self):
        with pytest.raises(ig.InputError, match="does not apply here"):
            ig.sample(ring(9), method=Ring())

    def test_the_next_solver_follows_when_it_gives_up(self):
        class Fragile(Ring):
            def log_partition(self, model, beta, rng):
                raise ig.NotConverged("it broke")

        found = ig.log_partition(ring(9), method=[Fragile(), "annealing"], rng=0)
        assert found.method == "annealing"
        assert abs(found.value - log_z(ring(9), 1.0)) < 4 * found.stderr
        with pytest.raises(ig.NotConverged, match=r"it broke\. Try method='auto'"):
            ig.log_partition(ring(9), method=Fragile())


def test_monte_carlo_takes_over_from_an_imprecise_determinant():
    """A triangle with stiff, frustrated edges cancels the determinant of the whole hot grid."""
    i, j, w = ig.models.lattice((40, 40), couplings=0.1).edges
    i, j = np.append(i, [0, 1600, 1601, 1602]), np.append(j, [1600, 1601, 1602, 1600])
    model = ig.Ising.from_edges(i, j, np.append(w, [0.1, -30, -30, -30]))
    with pytest.raises(ig.NotConverged, match="precision"):
        ig.log_partition(model, method="exact")
    grid = ig.log_partition(ig.models.lattice((40, 40), couplings=0.1)).value
    found = ig.log_partition(model, rng=0)
    assert abs(found.value - (grid + np.log(6 * np.cosh(0.1)) + 30)) < 4 * found.stderr + 1e-9


class TestParts:
    """Two magnets, each with modes of unequal weight, beside small parts and a fixed spin."""

    magnets = tuple(families.communities([n], [[1 / n]], [0.3 / n], 2.0) for n in (60, 90))
    small = random_model(5, 0, offset=1.0)
    model = side_by_side(magnets[0].model, small, magnets[1].model, ig.Ising([[0]], [0.5]))
    model = model.replace(fixed={155: -1})
    mean = np.concatenate([magnets[0].mean, law(small, 2.0) @ states(5), magnets[1].mean, [-1]])

    def test_log_z_shares_the_tolerance(self):
        found = ig.log_partition(self.model, 2.0, tol=0.02, rng=0)
        expected = sum(case.log_z for case in self.magnets) + log_z(self.small, 2.0) - 1
        assert abs(found.value - expected) < 4 * found.stderr <= 0.08
        assert found.diagnostics["parts"] == 3
        beta, value = found.curve.betas[8], found.curve.log_z[8]
        assert value == pytest.approx(ig.log_partition(self.model, beta, rng=0).value, abs=0.3)

    def test_marginals(self):
        found = ig.marginals(self.model, 2.0, pairs=[(0, 70)], rng=0)
        assert (np.abs(found.mean - self.mean) <= 4.5 * found.stderr + 1e-9).all()
        miss = found.correlation - self.mean[0] * self.mean[70]
        assert abs(miss) < 4 * found.correlation_stderr <= 0.04

    @pytest.mark.parametrize("method", ["auto", "population"])
    def test_rows_of_different_runs_are_independent(self, method):
        drawn = ig.sample(self.model, 2.0, n_samples=4000, method=method, rng=0)
        np.testing.assert_allclose(drawn.energies, self.model.energy(drawn.spins))
        noise = 4.5 / np.sqrt(drawn.effective_size)
        assert np.abs(drawn.spins.mean(axis=0) - self.mean).max() < noise
        assert abs(drawn.overlaps().mean() - np.mean(self.mean**2)) < noise
        assert len(set(drawn.run)) >= 16

    def test_observables(self):
        found = ig.observables(self.model, [2.0], rng=0)
        for name, value in ("magnetisation", self.mean), ("overlap", self.mean**2):
            assert abs(getattr(found, name) - value.mean()) < 4.5 * found.stderr[name] < 0.1
        drawn = ig.sample(self.model, 2.0, n_samples=16_000, rng=1)
        assert abs(found.energy - drawn.energies.mean()) < 6 * found.stderr["energy"]


def test_an_easy_part_does_not_mask_a_hard_one():
    trap = families.communities([60, 60], [[1 / 60, 0.005], [0.005, 0]], [0.2, -0.32], 8.0)
    model = side_by_side(trap.model, ig.Ising(ig.models.lattice((8, 8, 8), rng=0).J / 40))
    found = ig.marginals(model, 8.0, rng=0)
    assert found.diagnostics["parts"] == 2
    assert (np.abs(found.mean[:120] - trap.mean) < 4 * found.stderr[:120]).all()


def test_small_components_stay_together():
    model = side_by_side(*[ig.models.lattice((4, 5), h=0.1, rng=0)] * 300)
    found = ig.log_partition(model)
    assert "parts" not in found.diagnostics
    one = ig.log_partition(ig.models.lattice((4, 5), h=0.1, rng=0))
    assert found.value == pytest.approx(300 * one.value)


@pytest.mark.usefixtures("nominal_clock")
class TestRefusals:
    def message(self, verb, *arguments, **options):
        with pytest.raises(ig.NotConverged) as caught:
            verb(*arguments, **options, rng=0)
        return str(caught.value)

    def test_an_estimate_follows_the_size_and_not_the_limit(self):
        def estimate(n, limit):
            text = self.message(
                ig.log_partition, ig.models.sk(n), method="enumeration", time_limit=limit
            )
            return float(re.search(r"would need about (\S+) s", text)[1])

        assert estimate(32, 0.2) == estimate(32, 0.4) == pytest.approx(1.5e-9 * 2**32, rel=0.05)
        assert estimate(37, 0.2) == pytest.approx(32 * estimate(32, 0.2), rel=0.05)

    def test_no_approximation_is_advised_for_a_cold_glass(self):
        for beta, is_advised in (0.5, True), (3.0, False):
            text = self.message(ig.log_partition, ig.models.sk(500, rng=0), beta, time_limit=0.01)
            assert ("an approximation" in text) == is_advised

    def test_a_failed_check_has_no_estimate(self):
        text = self.message(ig.sample, ig.models.lattice((12, 12, 12), rng=0), 5.0, time_limit=1)
        assert "no estimate" in text and "lower beta" in text and "method=" not in text

    def test_an_approximation_is_named_where_it_applies(self):
        model = ig.models.sk(200, h=0.2, rng=0)
        text = self.message(ig.marginals, model, 0.3, tol=1e-6, time_limit=2)
        assert "would need about" in text and "a larger tol" in text and "method='tap'" in text

    def test_auto_is_named_where_it_has_more_to_offer(self):
        model = ig.models.lattice((14, 14), rng=0)
        text = self.message(ig.sample, model, 9.0, method="annealing", time_limit=0.1)
        assert "method='auto'" in text


def test_the_time_limit_does_not_wait_for_planning():
    """The plan is one long library call, which ends only once the verb has given up."""
    given_up, finished = threading.Event(), threading.Event()

    class Slow(Ring):
        def cost(self, model, need):
            given_up.wait(30)
            finished.set()
            return 0.0

    with pytest.raises(ig.NotConverged, match="no estimate"):
        ig.log_partition(ring(5000), method=Slow(), time_limit=0.1)
    assert not finished.is_set()
    given_up.set()


CAPPED = """
import resource, isinglass as ig
model = ig.models.lattice((1500, 1500), h=0.1, rng=0)
ig.log_partition(ig.models.lattice((10, 10, 10), h=0.1), 0.1)
import psutil
cap = psutil.Process().memory_info().vms + 3 * 2**26
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    ig.log_partition(model, workers=1)
except ig.InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_planning_obeys_the_memory_limit():
    done = subprocess.run([sys.executable, "-c", CAPPED], capture_output=True, text=True)
    assert "memory" in done.stdout, done.stderr


@pytest.mark.parametrize("beta", [1e200, 1e-200, 1e-320])
@pytest.mark.parametrize("method", ["auto", "annealing", "bp", "tap"])
def test_extreme_betas_get_an_answer_or_an_input_error(beta, method):
    model = ig.models.sk(50, h=0.1, rng=0)
    if beta > 1:
        with pytest.raises(ig.InputError, match="use minimize"):
            ig.log_partition(model, beta, method=method)
    else:
        found = ig.log_partition(model, beta, method=method)
        assert found.value == pytest.approx(50 * np.log(2))


@pytest.mark.parametrize("verb", [ig.log_partition, ig.marginals])
def test_extreme_tolerances(verb):
    assert verb(random_model(5, 0), tol=1e-200).method == "exact"
    assert verb(ig.models.sk(50, rng=0), 0.3, tol=1e200).method == "annealing"
    with pytest.raises(ig.InputError, match="tol"):
        verb(ig.models.sk(50, rng=0), tol=1e-200)


def test_help_spells_out_the_shared_keywords():
    assert inspect.signature(ig.minimize).parameters["time_limit"].default == 10
    assert "executor" not in inspect.signature(ig.minimize).parameters
    assert "time_limit : float" in ig.sample.__doc__ and "**options" not in ig.sample.__doc__
