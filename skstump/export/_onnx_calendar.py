"""The features that an ONNX graph derives from its inputs."""

from collections.abc import Iterable

import numpy as np

from skstump._input import Schema
from skstump._input.calendar import FURTHEST, Calendar
from skstump._input.zones import Zone
from skstump.export._derived import find_calendars, write_parts
from skstump.export._onnx_graph import Graph

_OPERATORS = {"+": "Add", "*": "Mul", "//": "Div", "%": "Mod"}


def add_derived(graph: Graph, X: str, schema: Schema, used: Iterable[int]) -> str:
    """Return the matrix of the columns, followed by the derived features."""
    calendars, blocks = find_calendars(schema, used, "to_onnx"), [X]
    for each in schema.derived:
        if isinstance(each, Calendar) and each in calendars:
            blocks.append(_add_calendar(graph, graph.add("Gather", X, [each.column], axis=1), each))
        else:  # nothing reads these, so any value holds their places
            blocks.append(graph.add("Gather", X, [each.column] * len(each.parts), axis=1))
    return graph.add("Concat", *blocks, axis=1) if schema.derived else X


def _add_calendar(graph: Graph, instants: str, calendar: Calendar) -> str:
    types = graph.onnx.TensorProto
    is_known = graph.add("Less", graph.add("Abs", instants), FURTHEST)
    seconds = graph.add("Floor", graph.add("Where", is_known, instants, 0.0))
    seconds = graph.add("Cast", seconds, to=types.INT64)
    local = graph.add("Add", seconds, _add_offset(graph, seconds, calendar.zone))
    parts = write_parts(calendar, local, lambda sign, a, b: graph.add(_OPERATORS[sign], a, b))
    values = graph.add("Cast", graph.add("Concat", *parts, axis=1), to=types.DOUBLE)
    return graph.add("Where", is_known, values, np.nan)


def _add_offset(graph: Graph, seconds: str, zone: Zone) -> str:
    """ONNX has no search of a sorted list, so this one finds a position bit by bit."""
    n_bits = len(zone.changes).bit_length()
    starts = np.full(2**n_bits, int(FURTHEST))
    starts[1 : len(zone.offsets)] = zone.changes
    position = graph.add("Mul", seconds, 0)
    for bit in reversed(range(n_bits)):
        later = graph.add("Add", position, 2**bit)
        is_before = graph.add("Less", seconds, graph.add("Gather", starts, later))
        position = graph.add("Where", is_before, position, later)
    return graph.add("Gather", zone.offsets, position)
