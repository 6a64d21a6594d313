"""Lays out tables in columns from left to right, with lines between them that pass no box."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import mean

from pipeline.steward.dictionary import Dictionary

# In pixels: the height that a box and a passing line take up, the gap between columns, and three widths.
_BOX_PITCH = 40
_LINE_PITCH = 12
_GAP = 48
_LETTER = 7.0
_PADDING = 20
_LOOP = 24
# How often each column is sorted by its neighbours on either side, so that fewer lines cross.
_SWEEPS = 4


@dataclass(eq=False)
class Node:
    name: str
    # Empty where a line only passes through a column.
    kind: str = ""
    column: int = 0
    x: float = 0
    y: float = 0
    width: float = 0
    before: list["Node"] = field(default_factory=list)
    after: list["Node"] = field(default_factory=list)

    @property
    def id(self) -> str:
        return f"source:{self.name}" if self.kind == "source" else self.name


@dataclass(frozen=True)
class Diagram:
    width: float
    height: float
    boxes: list[Node]
    # From, to, and the SVG path, which starts at whichever is further left.
    lines: list[tuple[Node, Node, str]]


def lineage(found: Dictionary) -> Diagram | None:
    """From sources to the tables and views that are built from them."""
    nodes = {relation.name: Node(relation.name, relation.kind) for relation in found.relations}
    sources = {r.source: Node(r.source, "source") for r in found.relations if r.source}
    edges = [(sources[r.source], nodes[r.name]) for r in found.relations if r.source]
    edges += [(nodes[other], nodes[r.name]) for r in found.relations for other in r.inputs]
    return _lay_out([*sources.values(), *nodes.values()], edges) if edges else None


def references(found: Dictionary) -> Diagram | None:
    """From each table to those that it refers to. Parents come first, so only in a circle does a line lead back."""
    nodes = {relation.name: Node(relation.name, relation.kind) for relation in found.relations}
    place = {node: number for number, node in enumerate(nodes.values())}
    edges = [(nodes[r.name], nodes[parent]) for r in found.relations for parent in r.parents]
    if not edges:
        return None
    onward = {(a, b): (a, b) if place[a] > place[b] else (b, a) for a, b in edges if a is not b}
    drawn = _lay_out([node for node in place if any(node in edge for edge in edges)], [*dict.fromkeys(onward.values())])
    paths = {(start, end): path for start, end, path in drawn.lines}
    lines = [(a, b, _loop(a) if a is b else paths[onward[a, b]]) for a, b in edges]
    room_for_loops = _LOOP if len(onward) < len(edges) else 0
    return replace(drawn, width=drawn.width + room_for_loops, lines=lines)


def _lay_out(boxes: list[Node], edges: list[tuple[Node, Node]]) -> Diagram:
    for _ in boxes:
        for start, end in edges:
            end.column = max(end.column, start.column + 1)
    columns = [[box for box in boxes if box.column == n] for n in range(max(box.column for box in boxes) + 1)]
    # Lines from one box share their way through a column.
    passing: dict[tuple[Node, int], Node] = {}
    routes = []
    for start, end in edges:
        between = range(start.column + 1, end.column)
        routes.append([start, *(passing.setdefault((start, n), Node("", column=n)) for n in between), end])
        for left, right in pairwise(routes[-1]):
            left.after.append(right)
            right.before.append(left)
    for node in passing.values():
        columns[node.column].append(node)

    height, x = max(sum(map(_pitch, column)) for column in columns), 2.0
    for column in columns:
        width = _PADDING + _LETTER * max((len(node.name) for node in column), default=0)
        for node in column:
            node.x, node.width = x, width
        x += width + _GAP
        _stack(column, height)
    for sweep in range(2 * _SWEEPS + 1):
        for column in reversed(columns) if sweep % 2 else columns:
            column.sort(key=lambda node: mean(n.y for n in (node.after if sweep % 2 else node.before) or [node]))
            _stack(column, height)
    return Diagram(x - _GAP + 2, height, boxes, [(route[0], route[-1], _path(route)) for route in routes])


def _pitch(node: Node) -> int:
    return _BOX_PITCH if node.kind else _LINE_PITCH


def _stack(column: list[Node], height: float) -> None:
    y = (height - sum(map(_pitch, column))) / 2
    for node in column:
        node.y = y + _pitch(node) / 2
        y += _pitch(node)


def _loop(box: Node) -> str:
    return f"M{box.x + box.width:g} {box.y - 10:g} c{_LOOP} -8 {_LOOP} 28 1 20"


def _path(route: list[Node]) -> str:
    steps = [f"M{route[0].x + route[0].width:g} {route[0].y:g}"]
    for left, right in pairwise(route):
        bend = right.x - _GAP / 2 - 3
        steps.append(f"H{right.x - _GAP:g} C{bend:g} {left.y:g} {bend:g} {right.y:g} {right.x - 6:g} {right.y:g} h5")
    return " ".join(steps)
