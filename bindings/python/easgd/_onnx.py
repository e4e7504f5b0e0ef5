"""A model's description as an ONNX graph, with its scaling."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._library import Array
from .errors import InputError

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as problem:
    raise ImportError(f"to_onnx needs the package onnx: {problem}") from None

OPSET, IR_VERSION = 17, 8  # the first with LayerNormalization
ELEMENTS = {"float32": TensorProto.FLOAT, "float64": TensorProto.DOUBLE}
CHANNELS_FIRST, CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]

Layer = dict[str, Any]


class Graph:
    """Grows a node at a time. `value` names the latest, which is of `dtype`."""

    def __init__(self, dtype: str, read_array: Callable[[str], Array]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.value = "x"
        self.dtype = dtype
        self.read_array = read_array
        self.planar = False  # rows x channels x height x width, which ONNX's windows need; otherwise flat
        self.branches: list[tuple[str, bool]] = []
        self.member = 1  # of an ensemble, whose layers name the first member's parameters

    def constant(self, values: Any, dtype: Any = None) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype or self.dtype), name))
        return name

    def parameter(self, layer: Layer, role: str) -> Array:
        return self.read_array(layer["parameters"][role].replace("member1.", f"member{self.member}."))

    def then(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        """Applies it to the latest value, and to operands that are names or constants."""
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        output = output or f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, [self.value, *names], [output], **attributes))
        self.value = output
        return output

    def reshape(self, *row_shape: int) -> None:
        self.then("Reshape", self.constant([-1, *row_shape], np.int64))

    def cast(self, dtype: str) -> None:
        if dtype != self.dtype:
            self.then("Cast", to=ELEMENTS[dtype])
            self.dtype = dtype

    def arrange(self, volume: list[int], planar: bool) -> None:
        if planar and not self.planar:
            self.reshape(*volume)
            self.then("Transpose", perm=CHANNELS_FIRST)
        elif self.planar and not planar:
            self.then("Transpose", perm=CHANNELS_LAST)
            self.reshape(math.prod(volume))
        self.planar = planar


def dense(graph: Graph, layer: Layer) -> None:
    graph.arrange(layer["in"], planar=False)
    graph.then("Gemm", graph.parameter(layer, "weights"), graph.parameter(layer, "biases"), transB=1)


def convolution(graph: Graph, layer: Layer) -> None:
    graph.arrange(layer["in"], planar=True)
    biases = [graph.parameter(layer, "biases")] if "biases" in layer["parameters"] else []
    graph.then("Conv", graph.parameter(layer, "weights").transpose(CHANNELS_FIRST), *biases,
               kernel_shape=layer["size"], strides=layer["stride"], pads=layer["pads"])


def pooling(graph: Graph, layer: Layer) -> None:
    graph.arrange(layer["in"], planar=True)
    graph.then("MaxPool" if layer["kind"] == "max_pool" else "AveragePool", kernel_shape=layer["size"],
               strides=layer["stride"])


def batch_norm(graph: Graph, layer: Layer) -> None:
    graph.arrange(layer["in"], planar=graph.planar or layer["in"][:2] != [1, 1])
    scales, offsets, means, variances = (graph.parameter(layer, role)
                                         for role in ("scales", "offsets", "means", "variances"))
    graph.then("BatchNormalization", scales, offsets, means, np.abs(variances), epsilon=layer["epsilon"])


def layer_norm(graph: Graph, layer: Layer) -> None:
    graph.arrange(layer["in"], planar=False)
    graph.reshape(*layer["in"])
    graph.then("LayerNormalization", graph.parameter(layer, "scales"), graph.parameter(layer, "offsets"),
               epsilon=layer["epsilon"])
    graph.reshape(math.prod(layer["in"]))


def branch(graph: Graph, layer: Layer) -> None:
    graph.arrange(layer["in"], planar=layer["in"][:2] != [1, 1])
    graph.branches.append((graph.value, graph.planar))


def join(graph: Graph, layer: Layer) -> None:
    shortcut, planar = graph.branches.pop()
    graph.arrange(layer["in"], planar)
    graph.then("Add", shortcut)


def clipped_waves(graph: Graph, layer: Layer) -> list[str]:
    """The waves of the latest value, if there are any, and that value once it is clipped."""
    graph.then("Min", 1e9)
    z = graph.then("Max", -1e9)
    graph.then("Mul", z)
    graph.then("Div", layer["clip"] ** 2)
    graph.then("Add", 1)
    divisor, graph.value = graph.then("Sqrt"), z
    clipped = graph.then("Div", divisor)
    if not layer["waves"]:
        return [clipped]
    graph.then("Tile", graph.constant([1, layer["waves"]], np.int64))
    graph.then("Mul", 2 * math.pi * graph.parameter(layer, "frequencies"))
    graph.then("Add", 2 * math.pi * graph.parameter(layer, "phases"))
    return [graph.then("Sin"), clipped]


def look_up(graph: Graph, layer: Layer) -> str:
    """The vectors of the latest value's codes."""
    codes, vectors = np.array(layer["codes"]), graph.parameter(layer, "vectors")
    graph.then("Min", codes - 1)
    graph.then("Cast", to=TensorProto.INT64)
    places = graph.then("Add", graph.constant(np.cumsum(codes) - codes, np.int64))
    graph.value = graph.constant(vectors)
    graph.then("Gather", places)
    graph.reshape(len(codes) * vectors.shape[1])
    return graph.value


def embedding(graph: Graph, layer: Layer) -> None:
    row, parts = graph.value, []
    for kind in filter(layer.get, ("numbers", "trends", "categories")):
        graph.value = row
        graph.then("Gather", graph.constant(layer[kind], np.int64), axis=1)
        if kind == "numbers":
            parts += clipped_waves(graph, layer)
        else:
            parts.append(look_up(graph, layer) if kind == "categories" else graph.value)
    graph.value = parts[0]
    graph.then("Concat", *parts[1:], axis=1)
    graph.then("Mul", graph.parameter(layer, "gates"))


LAYERS: dict[str, Callable[[Graph, Layer], None]] = {
    "dense": dense, "conv": convolution, "max_pool": pooling, "average_pool": pooling,
    "batch_norm": batch_norm, "layer_norm": layer_norm, "branch": branch, "join": join,
    "embedding": embedding, "dropout": lambda graph, layer: None}


def activate(graph: Graph, activation: str) -> None:
    x = graph.value
    if activation in ("relu", "tanh"):
        graph.then(activation.capitalize())
        return
    if activation == "gelu":  # x sigmoid(2 sqrt(2 / pi) (x + 0.044715 x^3))
        slope = 2 * math.sqrt(2 / math.pi)
        graph.then("Mul", x)
        graph.then("Mul", 0.044715 * slope)
        graph.then("Add", slope)
        graph.then("Mul", x)
    graph.then("Sigmoid")
    graph.then("Mul", x)


def add_networks(graph: Graph, description: dict[str, Any]) -> None:
    rows, planar, scores = graph.value, graph.planar, []
    for graph.member in range(1, description["members"] + 1):
        graph.value, graph.planar = rows, planar
        for layer in description["layers"]:
            LAYERS[layer["kind"]](graph, layer)
            if layer.get("activates"):
                activate(graph, description["activation"])
        scores.append(graph.value)
    if len(scores) > 1:
        graph.then("Sum", *scores[:-1])
        graph.then("Div", len(scores))


def add_classes(graph: Graph, loss: str) -> None:
    if loss == "logistic":  # the one score is the second class's, and the first's is 0
        graph.then("Mul", [0, 1])
    graph.then("Softmax", axis=1, output="probability")
    graph.then("ArgMax", axis=1, keepdims=0, output="prediction")


def add_targets(graph: Graph, targets: list[dict[str, Any]]) -> None:
    graph.then("Div", [target["factor"] for target in targets])
    graph.then("Add", [target["shift"] for target in targets])
    logarithmic = [target["logarithmic"] for target in targets]
    floors = [target["floor"] if target["floor"] > 0 and not target["logarithmic"] else -math.inf
              for target in targets]
    if max(floors) > 0:
        graph.then("Max", floors)
    if any(logarithmic):
        plain, powers = graph.value, graph.then("Exp")
        graph.value = graph.constant(logarithmic, bool)
        graph.then("Where", powers, plain)
    graph.then("Identity", output="prediction")


def export(description: dict[str, Any], read_array: Callable[[str], Array], dtype: Any) -> bytes:
    outer = np.dtype(description["precision"] if dtype is None else dtype).name
    if outer not in ELEMENTS:
        raise InputError(f"an ONNX model takes float32 or float64, not {outer}")
    if description["name"] == "factors":
        raise InputError("a factorisation machine cannot be written as ONNX")
    layers = description["layers"]
    for kind in {layer["kind"] for layer in layers} - set(LAYERS):
        raise InputError(f"a layer of the kind '{kind}' cannot be written as ONNX")

    graph = Graph(outer, read_array)
    graph.then("Sub", read_array("shift"))
    graph.then("Mul", read_array("factor"))
    # Runtimes have convolutions and pooling in float32 alone.
    graph.cast("float32" if any("stride" in layer for layer in layers) else description["precision"])
    if description["channels_first"] and layers[0]["in"][:2] != [1, 1]:
        height, width, channels = layers[0]["in"]
        graph.reshape(channels, height, width)
        graph.planar = True
    add_networks(graph, description)
    graph.cast(outer)

    def tensor(name: str, width: int) -> Any:
        return helper.make_tensor_value_info(name, ELEMENTS[outer], ["rows", width])

    classes = description.get("classes")
    if classes:
        add_classes(graph, description["loss"])
        outputs = [tensor("probability", len(classes)),
                   helper.make_tensor_value_info("prediction", TensorProto.INT64, ["rows"])]
    else:
        add_targets(graph, description["targets"])
        outputs = [tensor("prediction", description["scores"])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, description["name"], [tensor("x", description["inputs"])], outputs,
                          graph.constants),
        producer_name="easgd", ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    helper.set_model_props(model, {"schema": json.dumps(description["schema"])})
    return bytes(model.SerializeToString())
