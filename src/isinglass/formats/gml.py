"""Himsolt's Graph Modelling Language, through NetworkX."""

import re

from .files import parsed_by
from .graphs import Graph, from_parsed, graph_format
from .source import Source

_GRAPH = re.compile(r"^\s*graph\s*\[", re.M)
# igraph writes 1e-05, which NetworkX would take for 1 and an attribute e. Strings are kept as is.
_BARE_EXPONENT = re.compile(r'("[^"]*")|(?<=\s)([+-]?[0-9]+)(?=[eE][+-]?[0-9])')
_MULTIGRAPH = re.compile(r"\bmultigraph\s+\d")


def parse(source: Source) -> Graph:
    import networkx as nx

    content = _BARE_EXPONENT.sub(lambda found: found[1] or f"{found[2]}.0", source.text.content)
    # Many published files repeat an edge without saying so, which NetworkX would refuse.
    content = _GRAPH.sub(r"\g<0> multigraph 1 ", _MULTIGRAPH.sub("", content), count=1)
    with parsed_by("NetworkX's reader of GML"):
        graph = nx.parse_gml(content.splitlines(), label=None)
    labels = [label for _, label in graph.nodes(data="label")]
    are_names = None not in labels and len(set(map(str, labels))) == len(labels)
    return from_parsed(graph, labels if are_names else list(graph))


def recognises(source: Source) -> bool:
    return _GRAPH.search(source.text.opening) is not None


FORMAT = graph_format("gml", parse, (".gml",), recognises)
