"""The UAI competition's models, with two states to a variable and two variables to a factor.

The log of any such factor is a coupling, two fields and a constant. A zero has no log, but where
it rules out a state of one variable whatever the other does, it fixes that spin.
"""

import math
import re
from pathlib import Path

import numpy as np

from ..core.arguments import Array, require_size
from ..core.errors import InputError
from ..core.model import Ising
from .base import Format, Problem
from .cells import number
from .evidence import read_evidence
from .files import writing
from .source import Source
from .terms import in_parts, require_holds
from .text import Text

_KINDS = "MARKOV", "BAYES"
_LARGEST = 700.0  # of a log potential whose exponential a double can hold


class _Tokens:
    def __init__(self, text: Text, after: int) -> None:
        self.text, self.line = text, after
        self._rest = (
            (line, token)
            for line, content in text.lines(after)
            for token in re.findall(r'[^\s;"]+', content.partition("#")[0])
        )

    def take(self) -> str:
        """The next token; empty at the end."""
        self.line, token = next(self._rest, (self.line, ""))
        return token

    def word(self, what: str) -> str:
        if not (token := self.take()):
            raise self.error(f"the file is cut short (truncated): it ends before {what}")
        return token

    def whole(self, what: str) -> int:
        token = self.word(what)
        if (value := self.text.whole(self.line, token)) < 0:
            raise self.error(f"{what} is negative")
        return value

    def log_potential(self, what: str, logs: bool) -> float:
        token = self.word(what)
        if logs:
            return -math.inf if number(token) == -math.inf else self.text.real(self.line, token)
        if (value := self.text.real(self.line, token)) < 0:
            raise self.error(
                f"{what} has the negative entry {token}; if its entries are logs, give format lg"
            )
        return math.log(value) if value else -math.inf

    def error(self, message: str) -> InputError:
        return self.text.error(self.line, message)


def _first_line(text: Text) -> int | None:
    for line, cells in text.top():
        is_title = "".join(cells[1:2]).isalpha()
        if cells[0].upper() in _KINDS and not is_title:
            return line
    return None


def read(source: Source, logs: bool = False) -> Problem:
    text = source.text
    if (line := _first_line(text)) is None:
        raise text.error(None, "a UAI model begins with MARKOV or BAYES")
    tokens = _Tokens(text, line - 1)
    tokens.word("its kind")
    n = tokens.whole("the number of variables")
    require_size(n, 0, f"{text.path}, line {tokens.line}: the model")
    # One more variable, with a single state, fills out the factors over fewer than two.
    states = [*(_states(tokens, variable) for variable in range(n)), 1]
    scopes = [_scope(tokens, factor, n) for factor in range(tokens.whole("the number of factors"))]
    tables = [_table(tokens, k, states[i], states[j], logs) for k, (i, j) in enumerate(scopes)]
    if tokens.take():
        raise tokens.error("there is more after the last table than the header promises")

    allowed = np.arange(2) < np.array(states)[:, None]
    for variable, state in read_evidence(source.options.evidence, range(n)).items():
        allowed[variable, 1 - state] = False
    i, j = np.array(scopes, int).reshape(-1, 2).T
    model = _model(i, j, np.array(tables).reshape(-1, 2, 2), allowed)
    one_state = {k for k in range(n) if states[k] == 1}
    return Problem(model.replace(units=source.options.vartype or "spin"), one_state=one_state)


def _states(tokens: _Tokens, variable: int) -> int:
    if (states := tokens.whole(f"the states of variable {variable}")) not in (1, 2):
        raise tokens.error(
            f"variable {variable} has {states} states; only binary variables, with two states, "
            "can be spins"
        )
    return states


def _scope(tokens: _Tokens, factor: int, n: int) -> list[int]:
    what = f"the scope of factor {factor}"
    if (size := tokens.whole(what)) > 2:
        raise tokens.error(
            f"factor {factor} has {size} variables; only pairwise factors, over two at most, "
            "fit an Ising model"
        )
    scope = [tokens.whole(what) for _ in range(size)]
    if max(scope, default=-1) >= n or len(set(scope)) < size:
        raise tokens.error(f"{what} is {scope}; it needs distinct variables from 0 to {n - 1}")
    return [*scope, n, n][:2]


def _table(tokens: _Tokens, factor: int, rows: int, columns: int, logs: bool) -> list[float]:
    """The logs of a factor as a 2 × 2 table, in which a single state stands twice."""
    what = f"the table of factor {factor}"
    if (size := tokens.whole(what)) != rows * columns:
        raise tokens.error(
            f"{what} has {size} entries, but its variables have {rows * columns} states"
        )
    values = [tokens.log_potential(what, logs) for _ in range(size)]
    return [values[a % rows * columns + b % columns] for a in range(2) for b in range(2)]


def _rule_out(i: Array, j: Array, tables: Array, allowed: Array) -> None:
    """Clears in ``allowed`` each state that a table forbids whatever the other variable does."""
    hard = np.flatnonzero(np.isinf(tables).any(axis=(1, 2)))
    i, j, is_positive = i[hard], j[hard], np.isfinite(tables[hard])
    while True:
        before = allowed.copy()
        possible = is_positive & allowed[i, :, None] & allowed[j, None, :]
        np.logical_and.at(allowed, i, possible.any(axis=2))
        np.logical_and.at(allowed, j, possible.any(axis=1))
        if (allowed == before).all():
            return


def _model(i: Array, j: Array, tables: Array, allowed: Array) -> Ising:
    """From the factors' log ``tables``, and ``allowed[variable, state]``."""
    n = len(allowed) - 1
    _rule_out(i, j, tables, allowed)
    if not allowed.any(axis=1).all():
        raise InputError("its zeros, with any evidence, rule out every state, so Z is zero")
    stand_in = np.where(allowed, [0, 1], [1, 0])  # a state that is ruled out copies the other
    factors = np.arange(len(i))[:, None, None]
    tables = tables[factors, stand_in[i, :, None], stand_in[j, None, :]]
    if (zero := np.isinf(tables).any(axis=(1, 2))).any():
        k = np.argmax(zero)
        raise InputError(
            f"factor {k} has a zero that ties variables {i[k]} and {j[k]}, which no finite "
            "coupling can represent; fix one by evidence, or put a small positive number there"
        )
    (down_down, down_up), (up_down, up_up) = tables.transpose(1, 2, 0) / 4
    aligned, opposed = up_up - down_down, up_down - down_up
    h = np.bincount(i, aligned + opposed, n + 1) + np.bincount(j, aligned - opposed, n + 1)
    w = (up_up - up_down) + (down_down - down_up)
    offset = -(up_up + up_down + down_up + down_down).sum()
    is_fixed, is_pair = ~allowed[:n].all(axis=1), j < n
    fixed = {k: 1 if allowed[k, 1] else -1 for k in np.flatnonzero(is_fixed).tolist()}
    return Ising.from_edges(i[is_pair], j[is_pair], w[is_pair], h[:n], offset=offset, fixed=fixed)


def write(model: Ising, path: Path, logs: bool = False) -> None:
    """A factor for each spin, which share the offset, and one for each edge."""
    require_holds(model, "lg" if logs else "uai", labels=False, fixed=True)
    (i, j, w), n = model.edges, model.n
    share = -model.offset / max(n, 1)
    largest = max(model.couplings.largest, abs(share) + np.abs(model.h).max(initial=0))
    if largest > _LARGEST and not logs:
        raise InputError(
            "the uai format holds exp(coupling), which overflows here; write .lg or .npz"
        )
    entries = np.asarray if logs else np.exp
    is_allowed = np.outer(model.pinned, [-1, 1]) >= 0
    log_singles = share + np.outer(model.h, [-1, 1])
    singles = entries(np.where(is_allowed, log_singles, -np.inf))
    # Without any spin, a factor over no variables holds the offset.
    scopes = [f"1 {k}\n" for k in range(n)] or ["0\n"]
    with writing(path) as file:
        file.write(f"MARKOV\n{n}\n{' '.join('2' * n)}\n{len(scopes) + len(w)}\n")
        file.writelines(scopes)
        for rows in in_parts(i, j):
            file.writelines(f"2 {a} {b}\n" for a, b in rows)
        file.writelines(f"\n2\n{down!r} {up!r}\n" for down, up in singles.tolist())
        if not n:
            file.write(f"\n1\n{float(entries(share))!r}\n")
        for rows in in_parts(entries(w), entries(-w)):
            file.writelines(
                f"\n4\n{same!r} {other!r}\n{other!r} {same!r}\n" for same, other in rows
            )


FORMAT = Format(
    name="uai",
    read=read,
    write=write,
    extensions=(".uai",),
    recognises=lambda source: _first_line(source.text) is not None,
)
