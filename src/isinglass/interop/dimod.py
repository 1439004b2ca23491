"""dimod's binary quadratic models, whose energy is ``offset + Σ bias s + Σ bias s s``."""

from typing import Any

from ..core.errors import InputError, import_extra
from ..core.model import Ising, checked_model, from_terms, to_terms


def from_dimod(bqm: Any) -> Ising:
    """The model with the same energies and labels, in the order of ``bqm.variables``.

    For a binary model, spin +1 stands for 1.
    """
    dimod = import_extra("dimod", "dimod")
    if not isinstance(bqm, dimod.BinaryQuadraticModel):
        raise InputError(f"expected a dimod BinaryQuadraticModel, not a {type(bqm).__name__}")
    labels = list(bqm.variables)
    linear, quadratic, offset = bqm.to_numpy_vectors(labels, sort_labels=False)
    names = range(len(labels)) if getattr(bqm.variables, "is_range", False) else labels
    return from_terms(linear, quadratic, offset, names, bqm.vartype is dimod.BINARY)


def to_dimod(model: Ising, vartype: Any = None) -> Any:
    """A dimod model with the same energies and labels; binary if the model's ``units`` are."""
    dimod = import_extra("dimod", "dimod")
    if checked_model(model).pinned.any():
        raise InputError("dimod has no fixed spins; use model.condition(model.fixed) or write .npz")
    vartype = dimod.as_vartype(vartype or model.units.upper())
    linear, quadratic, offset = to_terms(model, vartype is dimod.BINARY)
    build = dimod.BinaryQuadraticModel.from_numpy_vectors
    return build(linear, quadratic, offset, vartype, variable_order=list(model.labels))
