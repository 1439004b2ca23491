"""Do the error bars cover? The random methods with default settings, against exact answers."""

import argparse
import time
from functools import partial

import numpy as np
from loky import ProcessPoolExecutor

import isinglass as ig
from benchmarks import families, planar_families, traps
from isinglass.core.resources import usable_cores

GROUPS = {
    "all standard models": families.STANDARD,
    "all small traps": families.TRAPS,
    "all large traps": traps.ALONE,
    "all beside a bulk": traps.BESIDE_BULK,
    "all planar models": planar_families.PLANAR,
}


def trial(family, seed, method="monte-carlo", time_limit=20, marginal_tol=0.01):
    """Standard errors by which log Z, a marginal and the samples' mean miss; NaN if refused."""
    rng = np.random.default_rng([seed, sum(family.__name__.encode())])
    case, start = family(rng), time.perf_counter()
    options = {"method": method, "rng": rng, "workers": 1, "time_limit": time_limit}
    site = np.nanargmin(np.abs(np.abs(case.mean) - 0.5))  # one that is neither frozen nor symmetric

    def log_z():
        result = ig.log_partition(case.model, case.beta, **options)
        return (result.value - case.log_z) / result.stderr

    def marginal():
        result = ig.marginals(case.model, case.beta, tol=marginal_tol, **options)
        return (result.mean[site] - case.mean[site]) / (result.stderr[site] + 1e-9)

    def samples():
        result = ig.sample(case.model, case.beta, **options)
        error = np.sqrt(abs(1 - case.mean[site] ** 2) / result.effective_size) + 1 / len(
            result.spins
        )
        return (result.spins[:, site].mean() - case.mean[site]) / error

    misses = []
    for measure in log_z, marginal, samples:
        try:
            misses.append(measure())
        except ig.NotConverged:
            misses.append(np.nan)
    return [*misses, time.perf_counter() - start, case.model.n]


def trials_within(seconds, pool, run, seeds):
    """The first seeds' trials, until their own times add up to so many seconds."""
    trials, at_once = [], usable_cores()
    while len(trials) < len(seeds) and sum(each[3] for each in trials) < seconds:
        trials += pool.map(run, seeds[len(trials) : len(trials) + at_once])
    return np.array(trials)


def row(name, trials):
    sizes = trials[:, 4].astype(int)
    cells = [name, f"{sizes.min()} to {sizes.max()}", str(len(trials))]
    for misses in np.abs(trials[:, :3]).T:
        answered = misses[~np.isnan(misses)]
        within, worst = np.sum(answered <= 2) / max(len(answered), 1), answered.max(initial=0)
        cells.append(f"{within:.1%}, {worst:.1f}, {np.isnan(misses).sum()}")
    return "| " + " | ".join([*cells, f"{np.median(trials[:, 3]):.1f}"]) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50, help="for each family")
    parser.add_argument("--seconds", type=float, default=np.inf, help="end a family's runs sooner")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--method", help="by default monte-carlo, or tensor-network if planar")
    parser.add_argument("--groups", nargs="*", help="words from the titles of groups")
    parser.add_argument("--only", nargs="*", help="names of families")
    options = parser.parse_args()
    print("Each cell: share within 2 standard errors, the worst miss, the number refused.\n")
    print(
        "| family | spins | models | log Z | a marginal | samples | median s |\n" + "|---" * 7 + "|"
    )
    seeds = range(options.seed, options.seed + options.runs)
    with ProcessPoolExecutor(usable_cores()) as pool:
        for title, group in GROUPS.items():
            if options.groups and not set(options.groups) & set(title.split()):
                continue
            suited = "tensor-network" if group is planar_families.PLANAR else "monte-carlo"
            done = []
            for family in group:
                if not options.only or family.__name__ in options.only:
                    run = partial(trial, family, method=options.method or suited)
                    done.append(trials_within(options.seconds, pool, run, seeds))
                    print(row(family.__name__.replace("_", " "), done[-1]), flush=True)
            if done:
                print(row(f"**{title}**", np.vstack(done)), flush=True)


if __name__ == "__main__":
    main()
