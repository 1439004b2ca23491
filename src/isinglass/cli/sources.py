"""The MODEL argument: a file, or a generator such as ``sk:1000``."""

from pathlib import Path

from .. import models
from ..core.errors import InputError
from ..core.model import Ising
from .options import listed

_FORMS = "sk:N, planted:N:BETA or lattice:AxB[:gaussian|bimodal|ferro][:periodic]"


def generated(source: str, seed: int | None) -> Ising | None:
    """The model that a generator's description names; None if ``source`` is not one."""
    kind, *parts = source.lower().split(":")
    if not parts or not kind.replace("_", "").isalpha() or len(kind) == 1 or Path(source).exists():
        return None
    sizes, rest = listed(parts[0], int, f"the size in {source}", "x"), parts[1:]
    if kind == "sk" and len(sizes) == 1 and not rest:
        return models.sk(sizes[0], rng=seed)
    if kind in ("planted", "planted_sk") and len(sizes) == len(rest) == 1:
        return models.planted_sk(sizes[0], listed(rest[0], float, "beta", ":")[0], rng=seed)
    couplings = [part for part in rest if part not in ("periodic", "open")]
    if kind == "lattice" and len(couplings) <= 1:
        return models.lattice(
            sizes, couplings=[*couplings, "gaussian"][0], periodic="periodic" in rest, rng=seed
        )
    raise InputError(f"{source} is neither a file nor a generator; the generators are {_FORMS}")


def load(
    source: str, format: str | None, seed: int | None, evidence: Path | None = None
) -> tuple[Ising, str]:
    """The model, and the name of its file's format if it has one."""
    from ..formats import read_with_format, uai
    from ..formats.files import reading
    from ..formats.text import Text

    model, name = generated(source, seed), ""
    if model is None:
        model, name = read_with_format(source, format)
    if evidence is not None:
        with reading(evidence) as path:
            model = uai.with_evidence(model, Text(path))
    return model, name
