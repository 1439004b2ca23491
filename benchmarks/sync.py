"""`synchronize` on fresh planted lattices, on one worker, with p left to be estimated."""

import argparse
import tracemalloc

import numpy as np

import isinglass as ig
from benchmarks import peers
from benchmarks.peers import Instance, row, seconds, table
from isinglass.sync import planted, renormalized, score

LATTICES = [
    ((512, 512), 0.05, 4),
    ((512, 512), 0.09, 16),
    ((256, 256), 0.10, 32),
    ((256, 256), 0.14, 8),
    ((64, 64, 64), 0.20, 6),
    ((64, 64, 64), 0.22, 6),
    ((16,) * 4, 0.25, 4),
]


def name(shape):
    return f"{shape[0]}{'²³⁴'[len(shape) - 2]}"


def instance(shape, p):
    data, truth = planted(shape, p)
    found, matched = ig.synchronize(data, workers=1), [np.nan] * 2
    if len(shape) == 2:
        matching = ig.synchronize(data, p=p, method="matching")
        matched = [score(matching.signs, truth), matching.diagnostics["seconds"]]
    R = score(found.signs, truth)
    return R, found.diagnostics["seconds"], found.confidence.mean(), (1 + R**0.5) / 2, *matched


def quality():
    table(
        "lattice",
        "p",
        "instances",
        "R",
        "s",
        "mean confidence",
        "accuracy",
        "matching's R",
        "its s",
    )
    ig.synchronize(planted((64, 64), 0.1)[0])
    for shape, p, count in LATTICES:
        means = np.mean([instance(shape, p) for _ in range(count)], axis=0)
        row(
            name(shape),
            p,
            count,
            *(
                "" if np.isnan(x) else f"{x:.1f}" if k in (1, 5) else f"{x:.3f}"
                for k, x in enumerate(means)
            ),
        )
    run = peers.dwave(Instance(planted((64,) * 3, 0.2)[0].posterior(0.2)), 1.0)
    print(f"\n3,000 sweeps of dwave-samplers on 64³ take {seconds(run, 1, 3000):.1f} s.")


def scaling():
    table("lattice, p = 0.09", "µs a site", "peak bytes a site")
    for side in 512, 1024, 2048:
        data = planted((side, side), 0.09)[0]
        took = peers.best_of(2, ig.synchronize, data, workers=1)
        tracemalloc.start()
        ig.synchronize(data, workers=1)
        row(name((side, side)), took / side**2 * 1e6, tracemalloc.get_traced_memory()[1] / side**2)
        tracemalloc.stop()


def multiscale():
    def run(p):
        data, truth = planted((288, 288), p)
        found = ig.synchronize(data, p=p, method=ig.Multiscale(block=24))
        # The truth is itself a posterior sample, so a chain that starts there needs no burn-in.
        sample = ig.Chains(data.posterior(p), 1, initial=truth.ravel())
        sample.sweep(1.0, 2000)
        scores = score(found.signs, truth), score(sample.spins[0], truth.ravel())
        return renormalized(found, truth).p, *scores

    table("288², block 24: p", "p′", "R", "a posterior sample's R")
    for p in 0.05, 0.08:
        row(p, *(f"{x:.3f}" for x in np.mean([run(p) for _ in range(6)], axis=0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, scaling, multiscale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=list(parts))
    for part in parser.parse_args().only:
        parts[part]()
