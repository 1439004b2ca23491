"""``isinglass generate`` and ``isinglass convert``."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..core.errors import InputError
from . import options as o

Relabel = Annotated[
    bool, Option("--relabel", help="Drop the labels, and number the spins in order.")
]


def generate(
    source: Annotated[
        str, Argument(metavar="MODEL", help="A generator, such as sk:1000 or lattice:64x64.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The file to write.")],
    p: Annotated[
        float | None, Option(help="Write a lattice's planted comparisons, with this noise.")
    ] = None,
    eta: Annotated[float, Option(help="With --p, the strength of side information.")] = 0.0,
    reach: Annotated[int, Option(help="The range of that side information.")] = 4,
    seed: o.Seed = None,
    format: o.Format = None,
) -> None:
    """Write a random model; or, with --p, planted comparisons (.npz keeps their truth)."""
    from .. import formats
    from .sources import generated

    seed, (kind, _, rest) = o.chosen_seed(seed), source.lower().partition(":")
    if p is not None:
        from ..formats.comparisons import write_comparisons
        from ..sync import planted

        size, _, ends = rest.partition(":")
        if kind != "lattice" or ends not in ("", "open", "periodic"):
            raise InputError(
                "--p plants signs on a lattice; give lattice:AxB or lattice:AxB:periodic"
            )
        shape = o.listed(size, int, f"the size in {source}", "x")
        data, truth = planted(shape, p, periodic=ends == "periodic", eta=eta, reach=reach, rng=seed)
        write_comparisons(data, output, truth=truth)
    elif (model := generated(source, seed)) is None:
        raise InputError(f"{source} is not a generator, such as sk:1000; for a file, use convert")
    else:
        formats.write(model, output, format)
    print(f"wrote {output} (seed {seed})", file=sys.stderr)


def convert(
    source: o.Model,
    target: Annotated[Path | None, Argument(help="The file to write; or give -o.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="The file to write.")] = None,
    format: o.Format = None,
    to: Annotated[
        str | None, Option(help="The format to write, if the extension does not say.")
    ] = None,
    relabel: Relabel = False,
    evidence: o.Evidence = None,
    seed: o.Seed = None,
) -> None:
    """Write a model in another format, or refuse if that would lose part of it."""
    from .. import formats
    from .sources import load

    if (path := target or output) is None or (target and output):
        raise InputError("give one file to write, after the model or with -o")
    formats.write(load(source, format, seed, evidence)[0], path, to, relabel=relabel)
