"""The UAI competition's evidence files: a count, then pairs of a variable and its state."""

from collections.abc import Container, Hashable

from ..core.errors import InputError
from ..core.model import Ising
from .files import Location, reading
from .source import Source
from .text import words


def read_evidence(location: Location | None, variables: Container[Hashable]) -> dict[int, int]:
    """``{variable: state}``. The state 0 is the spin -1."""
    if location is None:
        return {}
    with reading(location) as path:
        text = Source(path).text
    numbers = [
        (line, text.whole(line, cell))
        for line, content in text.lines()
        for cell in words(content.partition("#")[0])
    ]
    if not numbers:
        raise text.error(None, "the file is empty; a file without evidence holds a 0")
    leading = [value for _, value in numbers[:2]]
    if leading == [1, (len(numbers) - 2) / 2]:  # older files first count their sets of evidence
        numbers = numbers[1:]
    (line, count), *pairs = numbers
    if len(pairs) != 2 * count:
        raise text.error(
            line, f"it promises {count} observed variables, but {len(pairs)} numbers follow"
        )
    states: dict[int, int] = {}
    for (line, variable), (_, state) in zip(pairs[::2], pairs[1::2], strict=True):
        if variable not in variables or state not in (0, 1):
            raise text.error(
                line, f"'{variable} {state}' is not a variable of the model with the state 0 or 1"
            )
        if states.setdefault(variable, state) != state:
            raise text.error(line, f"variable {variable} is given two states")
    return states


def with_evidence(model: Ising, location: Location | None) -> Ising:
    """The model with the observed spins fixed."""
    if location is None:
        return model
    fixed = dict(model.fixed)
    for variable, state in read_evidence(location, set(model.labels)).items():
        spin = 2 * state - 1
        if fixed.setdefault(variable, spin) != spin:
            raise InputError(
                f"{location}: variable {variable} cannot have the state {state}: "
                "its probability is zero"
            )
    return model.replace(fixed=fixed)
