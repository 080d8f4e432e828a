"""Edits to an ONNX graph, in place, so that every model takes the same input: a fixed batch of uint8 planes."""

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

from foveate.boxes import Array, Size
from foveate.detection.format import Pixels
from foveate.detection.formats import FEEDS
from foveate.detection.session import PLANES


def fed(graph: GraphProto) -> list[ValueInfoProto]:
    """The inputs that need a value. Old exporters list the weights among them."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def declared(value: ValueInfoProto) -> list[int | None]:
    """Its shape, with None for a free axis."""
    return [dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim]


def constants(graph: GraphProto) -> dict[str, TensorProto]:
    found = {tensor.name: tensor for tensor in graph.initializer}
    nodes = (node for node in graph.node if node.op_type == "Constant" and node.attribute[0].name == "value")
    return found | {node.output[0]: node.attribute[0].t for node in nodes}


def take_planes(model: ModelProto, pixels: Pixels, size: Size, batch: int) -> None:
    """Replace all inputs with PLANES, uint8 [batch, 3, height, width], and normalise inside the graph.

    A quarter of the bytes then cross to a GPU. The other inputs that exports ask for are constants here.
    """
    graph, (width, height) = model.graph, size
    for value in fed(graph):
        element = value.type.tensor_type.elem_type
        if value.name in FEEDS:
            one = FEEDS[value.name](size, declared(value))
            _add(graph, value.name, np.array([one] * batch, helper.tensor_dtype_to_np_dtype(element)))
        elif value.name != PLANES:
            _normalise(graph, pixels, value.name, element)
        graph.input.remove(value)
    graph.input.insert(0, helper.make_tensor_value_info(PLANES, TensorProto.UINT8, [batch, 3, height, width]))
    # What the exporter inferred may hold another batch.
    del graph.value_info[:]
    for output in graph.output:
        for dim in output.type.tensor_type.shape.dim:
            dim.Clear()
    model.ir_version = max(model.ir_version, 4)  # before 4, every constant had to be an input


def _normalise(graph: GraphProto, pixels: Pixels, image: str, element: int) -> None:
    nodes = [helper.make_node("Cast", [PLANES], [f"{PLANES}/Cast"], to=element)]
    for kind, operand, idle in (("Sub", np.array(pixels.mean), 0), ("Mul", 1 / np.array(pixels.spread), 1)):
        if (operand != idle).any():
            per_plane = operand.reshape(1, 3, 1, 1).astype(helper.tensor_dtype_to_np_dtype(element))
            inputs = [nodes[-1].output[0], _add(graph, f"{PLANES}/{kind}/by", per_plane)]
            nodes.append(helper.make_node(kind, inputs, [f"{PLANES}/{kind}"]))
    nodes[-1].output[0] = image
    for node in reversed(nodes):
        graph.node.insert(0, node)


def widen_batch(model: ModelProto, batch: int) -> None:
    """Put `batch` where a graph exported for one picture has a 1 in a constant shape. A guess: check its outputs."""
    graph = model.graph
    known, varying = constants(graph), {value.name for value in fed(graph)}
    for index, node in enumerate(graph.node):
        if varying.isdisjoint(node.input):
            continue
        varying.update(node.output)
        slot = {"Reshape": 1, "Resize": 3}.get(node.op_type, len(node.input))
        if slot < len(node.input) and node.input[slot] in known:
            shape = numpy_helper.to_array(known[node.input[slot]])
            if len(shape) > 1 and shape[0] == 1:
                node.input[slot] = _add(graph, f"{PLANES}/shape{index}", np.array([batch, *shape[1:]]))


def halved(model: ModelProto) -> ModelProto:
    """The model in FP16, with its outputs' types kept."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(model, keep_io_types=True)


def _add(graph: GraphProto, name: str, value: Array) -> str:
    graph.initializer.append(numpy_helper.from_array(value, name))
    return name
