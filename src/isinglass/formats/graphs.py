"""What the formats for graphs share. An edge's value is its coupling, or its comparison."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core.arguments import Array, real_array
from ..core.errors import InputError
from ..core.labels import Labels, checked_labels, labelled
from ..interop.networkx import node_values
from .base import EdgeList, Format, Problem
from .cells import real_cell, to_label
from .columns import BIAS_NAMES, CONTRARY_NAMES, SOURCE_NAMES, VALUE_NAMES, folded
from .source import AUTO, Source
from .terms import counted_once, from_rows
from .triplets import sign_cell, source_cell

if TYPE_CHECKING:
    import networkx

Attributes = Mapping[str, object]

# What programs that draw graphs put on every edge.
_COSMETIC = {"id", "key", "label", "graphics", "color", "edgelabel", "edgeid", "name", "type"}


class Graph(NamedTuple):
    """A parsed graph. ``fields`` gives the nodes' h, or refuses; comparisons never ask for it."""

    nodes: Labels
    edges: Sequence[tuple[Hashable, Hashable, Attributes]]
    fields: Callable[[], Sequence[float]] | None = None


def from_parsed(graph: "networkx.Graph", names: Sequence[object]) -> Graph:
    """A graph that NetworkX has parsed, with its nodes under these names."""
    labels = [name if isinstance(name, int) else to_label(str(name)) for name in names]
    label_of = dict(zip(graph, checked_labels(labels), strict=True))
    edges = [(label_of[u], label_of[v], values) for u, v, values in graph.edges(data=True)]
    return Graph(labels, edges, partial(node_values, graph, "h"))


def _attribute_names(graph: Graph) -> list[str]:
    return list(dict.fromkeys(name for *_, attributes in graph.edges for name in attributes))


def _attribute(graph: Graph, weight: str | int | None) -> str | None:
    """The attribute that holds the values; None if every edge has the value 1."""
    names = _attribute_names(graph)
    if weight is None:
        return None
    if weight != AUTO and str(weight) in names:
        return str(weight)
    candidates = [name for name in names if folded(str(name)) not in _COSMETIC]
    usual = VALUE_NAMES - BIAS_NAMES - CONTRARY_NAMES
    known = [name for name in candidates if folded(str(name)) in usual]
    if weight == AUTO and (len(known) == 1 or not candidates):
        return known[0] if known else None
    raise InputError(
        f"the edges have the attributes {', '.join(map(str, names)) or '(none)'}; name the one "
        "that holds their values with weight (--weight), or give None (none) to make each +1"
    )


def _values(graph: Graph, attribute: str | None, reader: Callable[[str], float]) -> Array:
    """By these formats' convention, an edge without a ``weight`` has the weight 1."""
    if attribute is None:
        return np.ones(len(graph.edges))
    absent = "1" if attribute.lower() == "weight" else ""
    values = []
    for u, v, attributes in graph.edges:
        try:
            values.append(reader(str(attributes.get(attribute, absent)).strip()))
        except ValueError as error:
            raise InputError(f"the {attribute!r} of the edge {u!r}, {v!r}: {error}") from None
    return np.array(values)


def _read(parse: Callable[[Source], Graph], source: Source) -> Problem:
    """A loop adds to its node's field, and parallel edges add up."""
    graph = parse(source)
    spins = labelled(checked_labels(graph.nodes))
    sites = np.arange(len(graph.nodes))
    i = spins.index([edge[0] for edge in graph.edges])
    j = spins.index([edge[1] for edge in graph.edges])
    w = _values(graph, _attribute(graph, source.options.weight), real_cell)
    i, j, w = counted_once((i, j, w), source.options.both_ways)
    h = real_array(graph.fields() if graph.fields else np.zeros(len(sites)), "the nodes' h")
    if h.ndim != 1:
        raise InputError("a node's h must be one number")
    terms = np.append(i, sites), np.append(j, sites), -np.append(w, h)
    return Problem(from_rows(spins.labels, terms, 0.0, source.options.vartype or "spin"))


def _read_edges(parse: Callable[[Source], Graph], source: Source) -> EdgeList:
    graph = parse(source)
    attribute = _attribute(graph, source.options.weight)
    if attribute is None and source.options.weight is not None:
        raise InputError("the edges have no signs; name their attribute with weight (--weight)")
    i, j = [edge[0] for edge in graph.edges], [edge[1] for edge in graph.edges]
    sources = _sources(graph, source.options.source)
    return EdgeList(i, j, _values(graph, attribute, sign_cell), graph.nodes, sources)


def _sources(graph: Graph, source: str | int | None) -> list[Hashable] | None:
    """Who made each comparison: the attribute that the user names, or one with a usual name."""
    names = _attribute_names(graph)
    if source == AUTO:
        source = next((name for name in names if folded(str(name)) in SOURCE_NAMES), None)
    if source is None:
        return None
    if str(source) not in names:
        raise InputError(f"the edges have no attribute {source!r}; they have {', '.join(names)}")
    cells = (str(attributes.get(str(source), "")).strip() for *_, attributes in graph.edges)
    try:
        return list(map(source_cell, cells))
    except ValueError as error:
        raise InputError(f"the edges' {source!r}: {error}") from None


def graph_format(
    name: str,
    parse: Callable[[Source], Graph],
    extensions: tuple[str, ...],
    recognises: Callable[[Source], bool],
) -> Format:
    return Format(
        name=name,
        read=partial(_read, parse),
        read_edges=partial(_read_edges, parse),
        extensions=extensions,
        recognises=recognises,
        takes=("weight", "both_ways", "source"),
    )
