"""Reals as whole multiples of one number, for the methods that compute in integers."""

from fractions import Fraction

import numpy as np

from ..core.arguments import Array

_RIGHT_TO = 2.0**-50  # a few roundings of a double, as 0.1 + 0.2 has against 0.3
_FIRST_LOOK = 16  # values, which rule out most reals for next to nothing


def as_multiples(values: Array, most: int) -> Array | None:
    """The values over their greatest common divisor; None if that takes numbers past ``most``."""
    if len(values) > _FIRST_LOOK and as_multiples(values[:_FIRST_LOOK], most) is None:
        return None
    sizes = np.abs(values[values != 0])
    smallest, largest = sizes.min(initial=np.inf), sizes.max(initial=0)
    divisions = 1  # of the smallest size, that give the divisor
    while largest / most * divisions <= smallest:
        multiples = values / smallest * divisions
        is_off = np.abs(multiples - np.rint(multiples)) > _RIGHT_TO * np.abs(multiples)
        if not is_off.any():
            return np.rint(multiples)
        finer = Fraction(multiples[np.argmax(is_off)]).limit_denominator(most).denominator
        divisions *= max(finer, 2)
    return None
