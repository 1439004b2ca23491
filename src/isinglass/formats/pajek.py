"""Batagelj and Mrvar's Pajek networks: ``*Vertices``, then ``*Edges``, ``*Arcs`` or their kin.

NetworkX's reader takes a comment or a second heading for an edge, a list of neighbours for one
weighted edge, and a mistyped weight for 1, so this one is ours.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..core.arguments import require_size
from .cells import is_numberish, to_label
from .graphs import Attributes, Graph, graph_format
from .source import Source
from .text import Text, WordLine

_CELL = re.compile(r'"([^"]*)"|([^\s;]+)')
# The keys of an edge's width, colour, label and so on, which may stand where its weight would.
_DRAWING_KEY = re.compile(r"[wcpsal]|ap|l[prca]|lphi|fos|font|[hak][12]", re.I)


class _Section(NamedTuple):
    """A heading such as ``*Edges``, and the rows below it."""

    line: int
    heading: list[str]
    rows: list[WordLine]

    @property
    def name(self) -> str:
        return self.heading[0].lower()

    @property
    def relation(self) -> list[str]:
        """The number and any name in a heading such as ``*Arcs :2 "dislikes"``."""
        is_numbered = len(self.heading) > 1 and self.heading[1].startswith(":")
        return [self.heading[1][1:], *self.heading[2:3]] if is_numbered else []


def _sections(text: Text) -> list[_Section]:
    sections: list[_Section] = []
    for at, line in text.lines():
        cells = [quoted or bare for quoted, bare in _CELL.findall(line)]
        if line.lstrip().startswith(("%", "#")) or not cells:
            continue
        if cells[0].startswith("*"):
            sections.append(_Section(at, cells, []))
        elif sections:
            sections[-1].rows.append(WordLine(at, cells))
        elif is_numberish(cells[0]):
            raise text.error(at, "a Pajek file begins with *Vertices")
    return [section for section in sections if section.name != "*network" or section.rows]


def parse(source: Source) -> Graph:
    text = source.text
    sections = _sections(text)
    if not sections or sections[0].name != "*vertices" or len(sections[0].heading) < 2:
        raise text.error(None, "a Pajek file begins with '*Vertices n'")
    line, heading, listed = sections[0]
    n = max(text.whole(line, heading[1]), 0)
    require_size(n, 0, f"{text.path}, line {line}: the network")

    def vertex(at: int, cell: str) -> int:
        if not 1 <= (k := text.whole(at, cell)) <= n:
            raise text.error(at, f"the vertex {k} is outside the range 1 to {n}")
        return k

    names: dict[int, str] = {}
    for at, cells in listed:
        if (k := vertex(at, cells[0])) in names:
            raise text.error(at, f"the vertex {k} is listed twice; is the line *Edges missing?")
        names[k] = cells[1] if len(cells) > 1 else cells[0]
    labels = [to_label(names.get(k, str(k))) for k in range(1, n + 1)] if names else []
    nodes = labels if len(set(labels)) == n else range(1, n + 1)  # names may repeat, numbers not
    edges = [
        (nodes[vertex(at, u) - 1], nodes[vertex(at, v) - 1], attributes)
        for section in _one_relation(text, sections[1:], source.options.weight)
        for at, u, v, attributes in _edges(text, section, n)
    ]
    chosen = str(source.options.weight)
    if any(chosen in section.relation for section in sections):  # its values go by its name
        edges = [(u, v, {chosen: attributes.get("weight", 1)}) for u, v, attributes in edges]
    return Graph(nodes, edges)


def _one_relation(text: Text, sections: list[_Section], weight: str | int | None) -> list[_Section]:
    """Relations such as "likes" and "dislikes" must not be added up, so the user picks one."""
    relations = {each.relation[0]: each.relation[-1] for each in sections if each.relation}
    chosen = [section for section in sections if str(weight) in section.relation]
    if len(relations) > 1 and not chosen:
        listed = ", ".join(f"{number} ({name})" for number, name in relations.items())
        raise text.error(None, f"it holds the relations {listed}; pick one with weight (--weight)")
    return chosen or sections


def _edges(text: Text, section: _Section, n: int) -> Iterator[tuple[int, str, str, Attributes]]:
    """Each edge's line, its two vertices as they are written, and any weight."""
    name, line, rows = section.name, section.line, section.rows
    if name in ("*edges", "*arcs"):
        for at, cells in rows:
            if len(cells) < 2:
                raise text.error(at, "expected two vertices, and perhaps a weight")
            has_weight = len(cells) > 2 and not _DRAWING_KEY.fullmatch(cells[2])
            if has_weight and len(cells) > 3 and is_numberish(cells[3]):
                raise text.error(at, "expected two vertices and one weight")
            yield at, cells[0], cells[1], {"weight": text.real(at, cells[2])} if has_weight else {}
    elif name in ("*edgeslist", "*arcslist"):
        yield from ((at, cells[0], other, {}) for at, cells in rows for other in cells[1:])
    elif name == "*matrix":
        entries = [(at, text.real(at, cell)) for at, cells in rows for cell in cells]
        if len(entries) != n * n:
            raise text.error(line, f"the matrix has {len(entries):,} entries, and not {n} × {n}")
        for k, (at, value) in enumerate(entries):
            if value:
                yield at, str(k // n + 1), str(k % n + 1), {"weight": value}
    else:
        raise text.error(line, f"the section {name} would be ignored; keep one network in a file")


def recognises(source: Source) -> bool:
    return any(cells[0].lower() == "*vertices" for _, cells in source.text.top())


FORMAT = graph_format("pajek", parse, (".net", ".paj"), recognises)
