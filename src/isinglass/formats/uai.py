"""The UAI competition's formats: two-state models, evidence, and PR and MAR answers."""

import math
import re
from itertools import islice
from pathlib import Path

import numpy as np

from ..core.arguments import Array, require_size
from ..core.errors import InputError
from ..core.model import Ising
from .common import in_parts, require_holds
from .files import writing
from .text import Text, words

_KINDS = "MARKOV", "BAYES"
_LARGEST = 700.0  # of a log potential that a double can hold


class _Tokens:
    def __init__(self, text: Text, after: int = 0) -> None:
        self.text, self.line = text, after
        self._rest = (
            (line, token)
            for line, content in text.lines(after)
            for token in re.findall(r'[^\s;"]+', content.partition("#")[0])
        )

    def __bool__(self) -> bool:
        self.line, token = next(self._rest, (self.line, ""))
        return bool(token)

    def word(self, what: str) -> str:
        self.line, token = next(self._rest, (self.line, ""))
        if not token:
            raise self.error(f"the file is cut short (truncated): it ends before {what}")
        return token

    def whole(self, what: str) -> int:
        token = self.word(what)
        if (value := self.text.whole(self.line, token)) < 0:
            raise self.error(f"{what} is negative")
        return value

    def potential(self, what: str) -> float:
        token = self.word(what)
        if (value := self.text.real(self.line, token)) < 0:
            raise self.error(f"{what} has the negative entry {token}; potentials are not logs")
        return value

    def error(self, message: str) -> InputError:
        return self.text.error(self.line, message)


def header(text: Text) -> int | None:
    firsts = ((line, words(content.upper())) for line, content in islice(text.lines(), 200))
    return next(
        (
            line
            for line, cells in firsts
            if cells and cells[0] in _KINDS and not "".join(cells[1:2]).isalpha()
        ),
        None,
    )


def read(text: Text) -> Ising:
    if (line := header(text)) is None:
        raise text.error(None, "a UAI model begins with MARKOV or BAYES")
    tokens = _Tokens(text, line - 1)
    tokens.word("its kind")
    n = tokens.whole("the number of variables")
    require_size(n, 0, f"{text.path}, line {tokens.line}: the model")
    # One more variable, with a single state, fills out the factors over fewer than two.
    states = [*(_states(tokens, variable) for variable in range(n)), 1]
    scopes = [_scope(tokens, factor, n) for factor in range(tokens.whole("the number of factors"))]
    tables = [_table(tokens, factor, states[i], states[j]) for factor, (i, j) in enumerate(scopes)]
    if tokens:
        raise tokens.error("there is more after the last table than the header promises")
    allowed = np.arange(2) < np.array(states)[:, None]
    i, j = np.array(scopes, int).reshape(-1, 2).T
    return _model(i, j, np.array(tables).reshape(-1, 2, 2), allowed)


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


def _table(tokens: _Tokens, factor: int, rows: int, columns: int) -> list[float]:
    what = f"the table of factor {factor}"
    if (size := tokens.whole(what)) != rows * columns:
        raise tokens.error(
            f"{what} has {size} entries, but its variables have {rows * columns} states"
        )
    values = [tokens.potential(what) for _ in range(size)]
    return [values[a % rows * columns + b % columns] for a in range(2) for b in range(2)]


def _model(i: Array, j: Array, tables: Array, allowed: Array) -> Ising:
    n, hard = len(allowed) - 1, np.flatnonzero((tables == 0).any(axis=(1, 2)))
    while True:  # a state that some table rules out whatever the other variable does is ruled out
        before = allowed.copy()
        possible = (tables[hard] > 0) & allowed[i[hard], :, None] & allowed[j[hard], None, :]
        np.logical_and.at(allowed, i[hard], possible.any(axis=2))
        np.logical_and.at(allowed, j[hard], possible.any(axis=1))
        if (allowed == before).all():
            break
    if not allowed.any(axis=1).all():
        raise InputError("its zeros rule out every state, so Z is zero")
    stand_in = np.where(allowed, [0, 1], [1, 0])
    tables = tables[np.arange(len(i))[:, None, None], stand_in[i, :, None], stand_in[j, None, :]]
    if (zero := (tables == 0).any(axis=(1, 2))).any():
        k = np.argmax(zero)
        raise InputError(
            f"factor {k} has a zero that ties variables {i[k]} and {j[k]}, "
            "which no finite coupling "
            "can represent; replace it with a small positive number"
        )
    (dd, du), (ud, uu) = np.log(tables).transpose(1, 2, 0)
    h = np.bincount(i, (uu - dd) + (ud - du), n + 1) + np.bincount(j, (uu - dd) - (ud - du), n + 1)
    fixed = {int(k): 1 if allowed[k, 1] else -1 for k in np.flatnonzero(~allowed[:n].all(axis=1))}
    w, offset, pair = ((uu - ud) + (dd - du)) / 4, -(uu + ud + du + dd).sum() / 4, j < n
    return Ising.from_edges(i[pair], j[pair], w[pair], h[:n] / 4, offset=offset, fixed=fixed)


def write(model: Ising, path: Path) -> None:
    require_holds(model, "uai", labels=False)
    (i, j, w), n = model.edges, model.n
    share = -model.offset / max(n, 1)
    if max(model.couplings.largest, abs(share) + np.abs(model.h).max(initial=0)) > _LARGEST:
        raise InputError("the uai format holds exp(coupling), which overflows here; write .npz")
    single = np.exp(share + np.outer(model.h, [-1, 1])) * (np.outer(model.pinned, [-1, 1]) >= 0)
    with writing(path) as file:
        file.write(f"MARKOV\n{n}\n{' '.join('2' * n)}\n{max(n, 1) + len(w)}\n")
        file.writelines([f"1 {k}\n" for k in range(n)] or ["0\n"])
        for rows in in_parts(i, j):
            file.writelines(f"2 {a} {b}\n" for a, b in rows)
        file.writelines(
            [f"\n2\n{down!r} {up!r}\n" for down, up in single.tolist()]
            or [f"\n1\n{math.exp(share)!r}\n"]
        )
        for rows in in_parts(np.exp(w), np.exp(-w)):
            file.writelines(
                f"\n4\n{same!r} {other!r}\n{other!r} {same!r}\n" for same, other in rows
            )


def with_evidence(model: Ising, text: Text) -> Ising:
    """The model with the spins of ``k variable value ...`` fixed; the value 0 is spin -1."""
    numbers = [
        (line, text.whole(line, cell))
        for line, content in text.lines()
        for cell in words(content.partition("#")[0])
    ]
    if not numbers:
        raise text.error(None, "the file is empty; a file without evidence holds a 0")
    if len(numbers) % 2 == 0 and numbers[0][1] == 1 and numbers[1][1] == len(numbers) // 2 - 1:
        numbers = numbers[1:]  # older files first count their sets of evidence
    if len(numbers) != 2 * numbers[0][1] + 1:
        raise text.error(
            numbers[0][0],
            f"it promises {numbers[0][1]} observed variables, "
            f"but {len(numbers) - 1} numbers follow",
        )
    fixed = dict(model.fixed)
    for (line, variable), (_, value) in zip(numbers[1::2], numbers[2::2], strict=True):
        if variable not in model.labels or value not in (0, 1):
            raise text.error(
                line, f"'{variable} {value}' is not a variable of the model with the state 0 or 1"
            )
        if fixed.setdefault(variable, 2 * value - 1) != 2 * value - 1:
            raise text.error(
                line, f"variable {variable} cannot have the state {value}: its probability is zero"
            )
    return model.replace(fixed=fixed)


def pr(log_z: float) -> str:
    """The competition's answer for the partition function, which is in base 10."""
    return f"PR\n{log_z / math.log(10)!r}\n"


def mar(means: Array) -> str:
    cells = (f"2 {(1 - mean) / 2:.12g} {(1 + mean) / 2:.12g}" for mean in means.tolist())
    return f"MAR\n{' '.join([str(len(means)), *cells])}\n"
