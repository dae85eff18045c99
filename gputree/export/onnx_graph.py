"""An ONNX graph under construction, and the inputs that turn columns into one matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from gputree.explanation.conditions import EXACT_INTEGERS, Cut
from gputree.table.encoding import INT64_MAX, INT64_MIN
from gputree.table.schema import Feature, FeatureKind, Schema

ML = "ai.onnx.ml"
# The oldest versions that have float64 thresholds and categories.
_OPSETS = {"": 19, ML: 4}
_IR_VERSION = 9


class Graph:
    """Operands are the names of earlier results or, if they are not strings, constants."""

    def __init__(self, reserved: Sequence[str]) -> None:
        self._taken = {"", *reserved}
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def add(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self.constant(x) for x in operands]
        result = self._unused(f"{operator}_{len(self._nodes)}")
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def input(self, name: str, dtype: Any, *width: int) -> str:
        self._inputs.append(_declaration(name, dtype, width))
        return name

    def output(self, name: str, result: str, dtype: Any, *width: int) -> None:
        name = self._unused(name)
        self._nodes.append(helper.make_node("Identity", [result], [name]))
        self._outputs.append(_declaration(name, dtype, width))

    def model(self) -> Any:
        graph = helper.make_graph(self._nodes, "tree", self._inputs, self._outputs, self._constants)
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="gputree"
        )

    def constant(self, value: Any) -> str:
        name = self._unused(f"constant_{len(self._constants)}")
        self._constants.append(tensor(value, name))
        return name

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def tensor(value: Any, name: str | None = None) -> Any:
    return numpy_helper.from_array(np.asarray(value), name)


def _declaration(name: str, dtype: Any, width: tuple[int, ...]) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["rows", *width])


def is_ranked(feature: Feature, cuts: list[Cut]) -> bool:
    """Whether a feature comes as int64, and is replaced by the number of cuts that it exceeds."""
    if feature.kind is FeatureKind.INTEGER:
        return any(abs(cut) >= EXACT_INTEGERS for cut in cuts)
    return feature.unit is not None


def read_inputs(graph: Graph, schema: Schema, cuts: dict[int, list[Cut]]) -> str:
    """Declare the inputs, and give them as a float64 matrix in which NaN is missing."""
    features = schema.features
    ranked = [is_ranked(feature, cuts.get(i, [])) for i, feature in enumerate(features)]
    if not schema.named and all(f.is_number for f in features) and not any(ranked):
        return _as_double(graph, graph.input("X", _float_type(features), len(features)))
    columns = []
    for index, feature in enumerate(features):
        if not feature.name:
            raise ValueError("An ONNX input needs a name, but a column's name is empty.")
        if feature.is_categorical:
            column = _read_categories(graph, feature)
        elif ranked[index]:
            column = _read_ranks(graph, feature, cuts.get(index, []))
        else:
            column = _as_double(graph, graph.input(feature.name, _float_type([feature])))
        columns.append(graph.add("Unsqueeze", column, [1]))
    return graph.add("Concat", *columns, axis=1)


def _float_type(features: Sequence[Feature]) -> Any:
    return np.float32 if all(feature.single_precision for feature in features) else np.float64


def _as_double(graph: Graph, values: str) -> str:
    return graph.add("Cast", values, to=TensorProto.DOUBLE)


def _read_categories(graph: Graph, feature: Feature) -> str:
    categories = feature.categories or ("",)
    n_texts = sum(isinstance(category, str) for category in categories)
    if 0 < n_texts < len(categories):
        raise ValueError(f"An ONNX input has one type, but {feature.name!r} has text and numbers.")
    is_large = any(isinstance(c, int) and abs(c) >= EXACT_INTEGERS for c in categories)
    if is_large:
        _refuse_beyond_int64(feature, max(categories))
    keys = np.array(categories, object if n_texts else np.int64 if is_large else np.float64)
    codes = graph.add(
        "LabelEncoder",
        graph.input(feature.name, keys.dtype),
        domain=ML,
        keys_tensor=tensor(keys),
        values_tensor=tensor(np.arange(len(keys))),
        default_tensor=tensor([-1]),
    )
    return graph.add("Where", graph.add("Less", codes, 0), np.nan, _as_double(graph, codes))


def _read_ranks(graph: Graph, feature: Feature, cuts: list[Cut]) -> str:
    """A binary search among the cuts, since float64 would round the values."""
    _refuse_beyond_int64(feature, feature.offset)
    values = graph.input(feature.name, np.int64)
    n_steps = len(cuts).bit_length()
    padded = np.full(2**n_steps, INT64_MAX)
    padded[1 : len(cuts) + 1] = [cut // 1 for cut in cuts]
    rank = graph.add("Mul", values, 0)
    for step in reversed(range(n_steps)):
        higher = graph.add("Add", rank, 2**step)
        exceeds = graph.add("Greater", values, graph.add("Gather", padded, higher))
        rank = graph.add("Where", exceeds, higher, rank)
    return graph.add(
        "Where", graph.add("Equal", values, INT64_MIN), np.nan, _as_double(graph, rank)
    )


def _refuse_beyond_int64(feature: Feature, largest: int) -> None:
    if largest > INT64_MAX:
        raise ValueError(
            f"{feature.name!r} has integers beyond int64, which to_onnx cannot compare."
        )
