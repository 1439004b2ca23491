"""Methods are frozen records of their settings; a name stands for the defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from .errors import InputError


@dataclass(frozen=True)
class Auto:
    """The method that suits the input."""

    name: ClassVar[str] = "auto"


def resolve(method: Any, choices: Sequence[type], settings: Mapping[str, Any] | None = None) -> Any:
    """The record for a name, with ``settings`` applied, or the record itself."""
    named = {choice.name: choice for choice in choices}  # type: ignore[attr-defined]
    if isinstance(method, tuple(choices)):
        return method
    kind = named.get(method.lower().replace("_", "-")) if isinstance(method, str) else None
    if kind is None:
        raise InputError(
            f"the method {method!r} does not apply here; choose from {', '.join(named)}"
        )
    known = [field.name for field in fields(kind)]
    if unknown := sorted(set(settings or ()) - set(known)):
        has = f"its settings are {', '.join(known)}" if known else "it has no settings"
        raise InputError(f"the method {method!r} has no setting {unknown[0]!r}; {has}")
    return kind(**settings or {})
