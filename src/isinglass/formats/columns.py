"""Which columns of a list of edges hold the two ends, and which the value."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from .cells import number, whole_number
from .rows import Cells
from .source import AUTO
from .table import Table

# In order of preference, since "source" beside i and j says who made a comparison.
_END_NAMES = [
    ("i", "j"),
    ("u", "v"),
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dst"),
    ("src", "tgt"),
    ("from", "to"),
    ("a", "b"),
    ("first", "second"),
    ("left", "right"),
    ("row", "col"),
    ("row", "column"),
    ("head", "tail"),
]
_NUMBERED_ENDS = ("1", "2"), ("a", "b"), ("i", "j"), ("u", "v"), ("0", "1")

COUPLING_NAMES = {"coupling", "couplings", "j", "jij"}
# These name terms to minimise, which have the opposite of our sign.
BIAS_NAMES = {"bias", "q", "qij", "quadratic", "cost", "energy"}
# Under these, a comparison of 1 could mean that its ends are the same, or that they differ.
CONTRARY_NAMES = {"different", "differ", "differs", "diff", "disagree", "distance"}
VALUE_NAMES = {"w", "weight", "value", "sign", "same", "y", "rating", "comparison", "strength"}
VALUE_NAMES |= COUPLING_NAMES | BIAS_NAMES | {"agree", "equal", "different", "verdict"}
_TIME_NAMES = {"time", "timestamp", "ts", "unixts", "date", "year"}
_FIELD_NAMES = {"h", "hi", "field"}
SOURCE_NAMES = {"source", "rater", "annotator", "worker", "judge"}  # of who made a comparison

_KONECT = re.compile(r"\s*%\s*(sym|asym|bip)\s+(\w+)")  # the first line of a KONECT network
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EARLIEST = 10**8  # seconds since 1970: a time in 1973, and far above any rating


class Roles(NamedTuple):
    """Columns, counted from 0. Without a column of values, every edge has the value 1."""

    i: int
    j: int
    value: int | None


def folded(name: str) -> str:
    """A name without its letter case, punctuation or unit."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def end_columns(header: Cells) -> tuple[int, int] | None:
    """Two columns with names such as source and target, FromNodeId and ToNodeId, or x1 and x2."""
    names = [folded(name) for name in header]
    stems = [re.sub(r"(?<=.)(node)?(id|index|name)?$", "", name, count=1) for name in names]
    for first, second in _END_NAMES:
        if first in stems and second in stems:
            return stems.index(first), stems.index(second)
    # Three or more names such as x1, x2 and x3 only number the columns.
    sharing = Counter(name[:-1] for name in names)
    for first, second in _NUMBERED_ENDS:
        for k, name in enumerate(names):
            stem = name[:-1]
            is_first = name.endswith(first) and stem and not stem.isdigit() and sharing[stem] == 2
            if is_first and stem + second in names:
                return k, names.index(stem + second)
    return None


def value_columns(header: Cells) -> list[int]:
    ends = end_columns(header) or ()
    return [k for k, name in enumerate(header) if folded(name) in VALUE_NAMES and k not in ends]


def named_column(table: Table, name: str | int) -> int:
    """The column that a user has named, or numbered from 1."""
    names = [folded(each) for each in table.names or ()]
    if table.names and name in table.names:
        return table.names.index(str(name))
    if names.count(folded(str(name))) == 1:
        return names.index(folded(str(name)))
    if (place := whole_number(str(name))) is not None and 1 <= place <= table.width:
        return place - 1
    choices = ", ".join(table.names) if table.names else f"1 to {table.width}"
    raise table.error(f"there is no column {name!r}; the columns are {choices}")


def source_column(table: Table, source: str | int | None) -> int | None:
    """The column that says who made each comparison: the user's, or one with a usual name."""
    if source != AUTO:
        return None if source is None else named_column(table, source)
    header = table.names or []
    names = [folded(name).removesuffix("id") for name in header]
    ends = end_columns(header) or [k for k, name in enumerate(header) if name][:2]
    found = [k for k, name in enumerate(names) if name in SOURCE_NAMES and k not in ends]
    if len(found) > 1:
        raise table.error(
            "cannot tell which column says who made each comparison; give source (--source) as "
            f"one of {', '.join(header[k] for k in found)}, or as None (none)"
        )
    return found[0] if found else None


def find_roles(
    table: Table, weight: str | int | None, shape: str, source: int | None = None
) -> Roles:
    """The columns of the ends and the value.

    ``weight`` is the option of that name, and ``shape`` shows in a message how a row should look.
    The column ``source`` may also be an end, as in rows of rater, ratee and rating.
    """
    header = table.names or []
    has_index = bool(header) and not header[0] and table.width > 3  # as pandas and R write one
    free = list(range(1 if has_index else 0, table.width))
    ends = end_columns(header)
    first_three = free[:3]
    if source is not None and source in free:
        needed = (2 if weight is None else 3) + has_time_column(table)
        if len(free) > needed:
            free.remove(source)
    if weight is None:
        value = None
    elif weight != AUTO:
        value = named_column(table, weight)
    else:
        value = _value_column(table, [k for k in free if k not in (ends or ())], ends, shape)
    if ends is None and source in first_three and first_three[2:] == [value]:
        ends = first_three[0], first_three[1]
    others = [k for k in free if k != value]
    if ends is None and len(others) >= 2:
        if header and len(others) > 2 and weight == AUTO and value != free[2]:
            raise table.error("cannot tell which columns are the ends; name them i and j")
        ends = others[0], others[1]
    if value is not None and value == source:
        raise table.error("one column cannot hold both the values and the sources")
    if ends is None or value in ends:
        raise table.error(f"expected rows {shape}, with two ends beside the value")
    return Roles(*ends, value)


def _value_column(table: Table, free: list[int], ends: Sequence[int] | None, shape: str) -> int:
    header = table.names or []
    if table.width < 3:
        raise table.error(
            f"expected rows {shape}, in 3 columns, but found {table.width}; give delimiter "
            "(--delimiter), or weight=None (--weight none) if every edge has the value 1"
        )
    has_times = has_time_column(table)
    named = value_columns(header)
    if fields := [name for name in header if folded(name) in _FIELD_NAMES]:
        raise table.error(
            f"the column {fields[0]!r} would be ignored; list fields as rows 'i, i, field', or "
            "name the column of values with weight (--weight)"
        )
    if len(named) == 1:
        return named[0]
    if not named and len(free) == (1 if ends else 3):
        if header and folded(header[free[-1]]) in _TIME_NAMES:
            raise table.error(
                "the third column holds times; give weight=None (--weight none) if every edge has "
                "the value 1"
            )
        return free[-1]
    if not named and has_times and ends in (None, (0, 1)):
        return 2
    choices = ", ".join(header) if header else f"1 to {table.width}; 3 is the usual one"
    raise table.error(
        f"cannot tell which of {table.width} columns holds the values; give weight (--weight) "
        f"as one of {choices}"
    )


def has_time_column(table: Table) -> bool:
    """Whether the rows are ``i j value time``, as SNAP and KONECT publish them."""
    if konect := _KONECT.match(table.text.content):
        if konect[1] == "bip" or konect[2] == "dynamic":
            raise table.text.error(
                1,
                f"in a KONECT network that is {konect[0].strip('% ')!r}, one number names two "
                "nodes, or the signs add and remove edges; give weight (--weight 3) to go on",
            )
        return True
    if table.width != 4 or any(len(cells) < 4 for cells in table.head):
        return False
    return all(_is_time(cells[3]) and not _is_time(cells[2]) for cells in table.head)


def _is_time(cell: str) -> bool:
    return _DATE.match(cell) is not None or (number(cell) or 0) >= _EARLIEST
