"""Every verb and method at two sizes, then reading, conversion and the overhead of a study."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from dwave.samplers import SimulatedAnnealingSampler

import isinglass as ig
from benchmarks.peers import best_of, row, seconds, table


def cube(n):
    return ig.models.lattice((10, 10, n // 100), h=np.random.default_rng().normal(0, 0.5, n))


def strip(n):
    return ig.models.lattice((10, n // 10), h=0.1)


def sk(n):
    return ig.models.sk(n // 5, h=np.random.default_rng().normal(0, 0.5, n // 5))


def checked(model, beta, **options):
    return ig.check(model, ig.sample(model, beta, n_samples=100, **options), beta=beta, **options)


def probabilities(model, beta, **options):
    return ig.log_probability(
        model,
        np.random.default_rng().choice([-1, 1], (20, 8)),
        labels=range(8),
        beta=beta,
        **options,
    )


def thermal(model, beta, **options):
    return ig.observables(model, np.linspace(0.1, beta, 4), **options)


CALLS = [
    *((ig.sample, method, cube) for method in ("annealing", "population", "tempering", "glauber")),
    *(
        (ig.log_partition, method, cube)
        for method in ("annealing", "population", "tempering", "bp")
    ),
    *((verb, "auto", cube) for verb in (ig.marginals, thermal, checked)),
    *(
        (verb, "exact", strip)
        for verb in (ig.sample, ig.log_partition, ig.marginals, probabilities)
    ),
    *((ig.marginals, method, sk) for method in ("monte-carlo", "amp", "tap")),
    (ig.sample, "localization", sk),
]


def growth():
    table(
        "call, at beta = 0.3", "method", "model", "spins", "s", "MB", "ten times the spins: s", "MB"
    )
    for verb, method, build in CALLS:
        method, cells = ig.GlauberAnnealing(updates=30) if method == "glauber" else method, []
        call = partial(verb, beta=0.3, method=method, workers=1)
        call(build(500))
        for n in 500, 5000:
            model = build(n)
            cells.append(seconds(call, model.replace()))
            tracemalloc.start()
            call(model.replace())
            cells.append(tracemalloc.get_traced_memory()[1] / 1e6)
            tracemalloc.stop()
        row(verb.__name__, getattr(method, "name", method), build.__name__, build(500).n, *cells)


def mean_field():
    table("SK, 1000 spins in fields, beta = 0.6", "s", "rms from Monte Carlo at tol = 0.002")
    model = sk(5000)
    reference = ig.marginals(model, 0.6, tol=0.002).mean
    for method in "monte-carlo", "amp", "tap", "bp":
        call = partial(
            lambda method: ig.marginals(model.replace(), 0.6, method=method, workers=1), method
        )
        row(method, best_of(3, call), f"{np.sqrt(np.mean((call().mean - reference) ** 2)):.4f}")


def plumbing(folder):
    table("job", "s", "against", "s")
    rng, n, edges = np.random.default_rng(), 10**6, 10**7
    i = rng.integers(1, n, edges)
    rows = np.column_stack([i, rng.integers(i, n) + 1, rng.choice([-1, 1], edges)])
    for name, header, delimiter in ("a.mc", f"{n} {edges}", " "), ("a.csv", "i,j,coupling", ","):
        np.savetxt(path := folder / name, rows, "%d", delimiter, header=header, comments="")
        theirs = best_of(3, np.loadtxt, path, skiprows=1, delimiter=delimiter)
        row(
            f"read ten million edges, {path.suffix}",
            best_of(3, ig.read, path),
            "`numpy.loadtxt`",
            theirs,
        )
    row("and sort them into rows, on first use", seconds(getattr, ig.read(path), "J"), "", "")
    bqm = ig.to_dimod(ig.models.sk(2000))
    theirs = best_of(
        3, SimulatedAnnealingSampler().sample, bqm, beta_schedule_type="custom", beta_schedule=[1.0]
    )
    row(
        "`from_dimod`, dense, 2000 spins",
        best_of(3, ig.from_dimod, bqm),
        "dwave-samplers' set-up",
        theirs,
    )
    grid = ig.models.lattice((256, 256), couplings="bimodal")
    row(
        "exact log Z of a 256×256 grid, beta = 1",
        seconds(ig.log_partition, grid, method="exact"),
        "",
        "",
    )
    cold = [
        ig.log_partition(
            ig.models.lattice((24, 24), couplings="bimodal"),
            4.0,
            tol=0.1,
            method="monte-carlo",
            workers=1,
        )
        for _ in range(9)
    ]
    times = [found.diagnostics["seconds"] for found in cold]
    row(
        "log Z ± 0.1 of a 24×24 ±J grid, beta = 4, by Monte Carlo: median",
        np.median(times),
        "the slowest of 9",
        max(times),
    )
    command = [sys.executable, "-m", "isinglass", "demo"]
    for title in "with an empty cache", "again":
        row(
            f"`isinglass demo` {title}",
            seconds(
                subprocess.run,
                command,
                env={"NUMBA_CACHE_DIR": folder},
                capture_output=True,
                check=True,
            ),
            "",
            "",
        )


def training_step():
    rng = np.random.default_rng()
    W, a, b = rng.normal(0, 0.05, (784, 500)), rng.normal(0, 1, 784), rng.normal(0, 1, 500)
    visible = rng.integers(2, size=(100, 784)).astype(float)
    chains = ig.Chains(ig.models.rbm(W, a, b, units="binary"), 100, workers=1)

    def ours():
        chains.set_model(ig.models.rbm(W, a, b, units="binary"))
        chains.sweep(1.0)

    def gibbs():
        hidden = (rng.random((100, 500)) < 1 / (1 + np.exp(-visible @ W - b))).astype(float)
        visible[:] = rng.random((100, 784)) < 1 / (1 + np.exp(-hidden @ W.T - a))

    job = "784×500 RBM, 100 chains: `rbm`, `set_model` and a sweep"
    row(job, best_of(200, ours), "a Gibbs step in NumPy", best_of(200, gibbs))


def busy(rng):
    stop = time.perf_counter() + 1e-3
    while time.perf_counter() < stop:
        pass
    return rng.random()


def study(folder):
    took = seconds(
        ig.study.run, busy, {}, instances=100_000, store=folder / "a.db", seed=0, workers=2
    )
    row("100,000 tasks of 1 ms on two workers", took, "the tasks alone", 50.0)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        growth()
        mean_field()
        plumbing(Path(scratch))
        training_step()
        study(Path(scratch))
