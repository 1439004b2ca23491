"""Time per spin update beside the peers, and time to an answer in the peers' sweeps.

For AVX2, set NUMBA_CPU_NAME=haswell and an empty NUMBA_CPU_FEATURES.
"""

import subprocess
import sys

import numpy as np

import isinglass as ig
from benchmarks import peers
from benchmarks.peers import Instance, best_of, row, seconds, table, timed

BETA = 0.9


def updates(seed):
    cases = [
        (f"SK, {n} spins", Instance(ig.models.sk(n, rng=seed)), [256])
        for n in (256, 1000, 2000, 4000)
    ]
    cases += [("16³ Gaussian", peers.lattice((16,) * 3, "gaussian", seed), [256, 1])]
    cases += [("16³ ±J", peers.lattice((16,) * 3, "bimodal", seed), [2048])]
    table(
        "model",
        "chains",
        "isinglass",
        "dwave-samplers",
        "OpenJij",
        "peapods",
        "ratio",
        "2 workers",
        "energies",
    )
    fastest = {}
    for name, instance, counts in cases:
        n = instance.model.n
        theirs = [
            timed(runner(instance, BETA), n, 1) for runner in peers.runners(instance).values()
        ]
        fastest[name] = min(timing.update for timing in theirs)
        for chains in counts:
            one, two = (
                timed(peers.isinglass(instance, BETA, workers), n, chains) for workers in (1, 2)
            )
            energies = [timing.energy for timing in [one, *theirs]]
            cells = [*(timing.update for timing in theirs), ""][:3]
            gain = f"{one.update / two.update:.2f}×" if chains > 64 else ""
            row(
                name,
                chains,
                one.update,
                *cells,
                f"{fastest[name] / one.update:.1f}×",
                gain,
                f"{min(energies):.2f} to {max(energies):.2f}",
            )
    return fastest["SK, 1000 spins"] * 1e-6


def answers(seed, peer_sweep):
    table("SK, 1000 spins, one worker", "median s", "in the fastest peer's sweeps", "slowest of 11")
    for name, verb in ("log Z ± 0.05", ig.log_partition), ("1000 samples", ig.sample):
        times = [
            seconds(verb, ig.models.sk(1000, rng=seed + k), BETA, workers=1) for k in range(12)
        ][1:]
        row(name, np.median(times), np.median(times) / peer_sweep, max(times) / peer_sweep)


def start_up():
    table("command", "s")
    for command in ["-c", "import numba, scipy.sparse"], ["-m", "isinglass", "logz", "sk:20"]:
        row(
            f"`python {' '.join(command)}`",
            best_of(6, subprocess.run, [sys.executable, *command], capture_output=True, check=True),
        )


if __name__ == "__main__":
    seed = int(np.random.default_rng().integers(10**6))
    print(f"Nanoseconds for one update at beta = {BETA}, on one core; instances from seed {seed}.")
    answers(seed, updates(seed))
    start_up()
