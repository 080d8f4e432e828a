"""Edits to an ONNX graph, in place, so that every model takes the same input: a fixed batch of uint8 planes."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper, numpy_helper

from foveate.boxes import Array, Size
from foveate.detection.format import Pixels
from foveate.detection.formats import FEEDS
from foveate.detection.session import PLANES, TRANSPOSED


def fed(graph: GraphProto) -> list[ValueInfoProto]:
    """The inputs that need a value. Old exporters list the weights among them."""
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def declared(value: ValueInfoProto) -> list[int | None]:
    """Its declared shape, with None for a dynamic axis."""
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


def free_height(model: ModelProto) -> None:
    """Let PLANES have any height. The graph may still depend on one, so try it afterwards."""
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "height"


def fold_focus(model: ModelProto) -> None:
    """Replace YOLOX's Focus layer with the one 6×6 convolution that equals it, as YOLOv5 did in its version 6.

    Focus slices the picture into its four pixel phases, and gives them to a 3×3 convolution. The order of the phases
    is assumed, so check the graph's outputs afterwards.
    """
    graph, known = model.graph, constants(model.graph)
    slices = [node for node in graph.node if node.op_type == "Slice"]
    first = next((node for node in graph.node if node.op_type == "Conv"), None)
    if not slices or first is None or first.input[1] not in known or known[first.input[1]].dims[1:] != [12, 3, 3]:
        return
    # Its axes are the output, the phase in x, the phase in y, the colour, y and x.
    kernel = numpy_helper.to_array(known[first.input[1]]).reshape(-1, 2, 2, 3, 3, 3)
    folded = _add(graph, f"{PLANES}/focus", kernel.transpose(0, 3, 4, 2, 5, 1).reshape(-1, 3, 6, 6))
    unused = {first.input[0]}
    inputs = [slices[0].input[0], folded, *first.input[2:]]
    first.CopyFrom(helper.make_node("Conv", inputs, first.output, strides=[2, 2], pads=[2] * 4))
    for node in reversed(list(graph.node)):
        if node.op_type in ("Slice", "Concat") and node.output[0] in unused:
            unused.update(node.input)
            graph.node.remove(node)


def leave_transposed(model: ModelProto) -> None:
    """Drop a last node that only swaps the axes of the one output. `Session` swaps them without copying."""
    last, outputs = model.graph.node[-1], [value.name for value in model.graph.output]
    if last.op_type == "Transpose" and last.output == outputs and [a.ints for a in last.attribute] == [[0, 2, 1]]:
        last.CopyFrom(helper.make_node("Identity", last.input, [f"{last.output[0]}{TRANSPOSED}"]))
        model.graph.output[0].name = last.output[0]


def widen_batch(model: ModelProto, batch: int) -> bool:
    """Put `batch` where a graph exported for one picture has a 1 in a constant shape, and return whether it had any.

    This is a guess, so check the graph's outputs afterwards.
    """
    graph, changed = model.graph, False
    known, varying = constants(graph), {value.name for value in fed(graph)} | set(FEEDS)
    size = 0
    while size < len(varying):  # the FP16 converter leaves nodes out of order, so one pass may not do
        size = len(varying)
        varying.update(name for node in graph.node if not varying.isdisjoint(node.input) for name in node.output)
    for index, node in enumerate(graph.node):
        if varying.isdisjoint(node.input):
            continue
        slot = {"Reshape": 1, "Resize": 3}.get(node.op_type, len(node.input))
        if slot < len(node.input) and node.input[slot] in known:
            shape = numpy_helper.to_array(known[node.input[slot]])
            if len(shape) > 1 and shape[0] == 1:
                node.input[slot] = _add(graph, f"{PLANES}/shape{index}", np.array([batch, *shape[1:]]))
                changed = True
    return changed


def to_fp32(model: ModelProto) -> None:
    """Turn what is FP16 in the graph into FP32, so that the precision is chosen in one way for every export."""
    for graph in _graphs(model.graph):
        attributes = [attribute for node in graph.node for attribute in node.attribute]
        for tensor in (*graph.initializer, *(attribute.t for attribute in attributes)):
            if tensor.data_type == TensorProto.FLOAT16:
                tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
        for attribute in attributes:
            if attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT
        for value in (*graph.input, *graph.output, *graph.value_info):
            if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
                value.type.tensor_type.elem_type = TensorProto.FLOAT


def halved(model: ModelProto) -> ModelProto:
    """An FP16 copy of an FP32 model, for the CUDA provider. Its outputs keep their types."""
    from onnxruntime.transformers.float16 import DEFAULT_OP_BLOCK_LIST, convert_float_to_float16

    model = deepcopy(model)
    _rename(model.graph)
    # CUDA has only an FP32 kernel for GridSample. In FP16 the runtime would move that node to the CPU.
    return convert_float_to_float16(model, keep_io_types=True, op_block_list=[*DEFAULT_OP_BLOCK_LIST, "GridSample"])


def _rename(top: GraphProto) -> None:
    """Keep the names that the FP16 converter will make unique: an export may have been through it before."""
    outside = {value.name for value in (*top.input, *top.output)}

    def renamed(name: str) -> str:
        return name if name in outside else name.replace("_cast_", "_earlier_cast_")

    for number, graph in enumerate(_graphs(top)):
        for index, node in enumerate(graph.node):
            node.name = f"{node.op_type}/{number}/{index}"
            node.input[:], node.output[:] = list(map(renamed, node.input)), list(map(renamed, node.output))
        for value in (*graph.initializer, *graph.input, *graph.output, *graph.value_info):
            value.name = renamed(value.name)


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    """The graph, and the bodies of its branches and loops."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)


def _add(graph: GraphProto, name: str, value: Array) -> str:
    graph.initializer.append(numpy_helper.from_array(value, name))
    return name
