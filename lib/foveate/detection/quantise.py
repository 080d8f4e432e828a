"""Post-training quantisation of a ResNet backbone to 8 bits, for ONNX Runtime's CPU kernels.

It is for the graph that detr.py writes. The first convolution, the projection after the backbone and the transformer
stay in FP32. The channel scaling and the bias correction follow Nagel et al., "Data-free quantization" (2019).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from foveate.boxes import Array
from foveate.detection.session import Session

MAX_WEIGHT = 64
"""Without VNNI, x86 adds each two products in 16 bits and saturates. 2 × 255 × 64 fits; full 8-bit weights do not."""
HEADROOM = 1.2
"""Each range is this much wider than the calibration pictures need, since clipping costs more than rounding."""
CHANNEL_POWER, MIN_CHANNEL_SHARE = 0.25, 0.05
"""A weak channel is amplified by this power of its share of the strongest. More would clip it in other pictures."""


@dataclass(frozen=True)
class _Seen:
    """The values that each channel of a tensor took in the calibration pictures."""

    low: Array
    high: Array
    mean: Array


def quantised(model: ModelProto, planes: Array) -> ModelProto:
    """A copy of the model with an int8 backbone, calibrated on uint8 pictures [n, 3, height, width]."""
    nodes = list(model.graph.node)
    convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    start, stop = convolutions[1], convolutions[-1]
    backbone, first, last = nodes[start:stop], nodes[start].input[0], nodes[stop].input[0]
    # An unsigned output stops at zero by itself, so a node before a ReLU writes that ReLU's output.
    rectified = {node.input[0]: node.output[0] for node in backbone if node.op_type == "Relu"}
    steps = [(node, rectified.get(node.output[0], node.output[0])) for node in backbone if node.op_type != "Relu"]
    seen = _observe(_with(model, nodes[:stop], [], [first, *(output for _, output in steps)]), planes)

    writer = _Writer(model, seen, _channel_units(steps, seen))
    writer.quantise(first)
    for node, output in steps:
        {"Conv": writer.convolve, "Add": writer.add}[node.op_type](node, output)
    writer.dequantise(last)
    outputs = [value.name for value in model.graph.output]
    result = _with(model, [*nodes[:start], *writer.nodes, *nodes[stop:]], writer.constants, outputs)
    result.opset_import.append(helper.make_opsetid("com.microsoft", 1))  # for QLinearAdd
    return result


def _with(model: ModelProto, nodes: list[NodeProto], constants: list[TensorProto], outputs: list[str]) -> ModelProto:
    """A model with the same input and these nodes and outputs. It keeps only the constants that they use."""
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in (*model.graph.initializer, *constants) if tensor.name in used]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(nodes, model.graph.name, model.graph.input, results, kept)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def _observe(model: ModelProto, planes: Array) -> dict[str, _Seen]:
    session = Session(model)
    rows: dict[str, list[Any]] = {output.name: [] for output in model.graph.output}
    for picture in planes:
        for name, values in session.run(picture[None]).items():
            channels = values.reshape(values.shape[1], -1)
            rows[name].append((channels.min(1), channels.max(1), channels.mean(1)))
    columns = {name: np.array(each).transpose(1, 0, 2) for name, each in rows.items()}
    return {name: _Seen(low.min(0), high.max(0), mean.mean(0)) for name, (low, high, mean) in columns.items()}


def _channel_units(steps: Sequence[tuple[NodeProto, str]], seen: dict[str, _Seen]) -> dict[str, Array]:
    """For each tensor, the number that each channel is divided by. Tensors that are added up must share theirs."""
    group = {name: name for name in seen}
    for node, output in reversed(steps):
        if node.op_type == "Add":
            group |= dict.fromkeys(node.input, group[output])
    highs: dict[str, Array] = {}
    for name, values in seen.items():
        if values.low.min() >= 0:  # every group has such a tensor: the output of a ReLU
            highs[group[name]] = np.maximum(highs.get(group[name], 0), values.high)
    shares = {name: np.maximum(high / high.max(), MIN_CHANNEL_SHARE) for name, high in highs.items()}
    return {name: shares[group[name]] ** CHANNEL_POWER for name in seen}


class _Writer:
    """Writes the quantised nodes. The uint8 form of the tensor NAME is called NAME/uint8."""

    def __init__(self, model: ModelProto, seen: dict[str, _Seen], units: dict[str, Array]) -> None:
        self._weights = {tensor.name: tensor for tensor in model.graph.initializer}
        self._seen, self._units = seen, units
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def quantise(self, name: str) -> None:
        self._op("Div", [name, self._units[name][:, None, None]], f"{name}/units")
        self._op("QuantizeLinear", [f"{name}/units", *self._grid(name)], f"{name}/uint8")

    def dequantise(self, name: str) -> None:
        self._op("DequantizeLinear", self._operand(name), f"{name}/units")
        self._op("Mul", [f"{name}/units", self._units[name][:, None, None]], name)

    def add(self, node: NodeProto, output: str) -> None:
        inputs = [*self._operand(node.input[0]), *self._operand(node.input[1]), *self._grid(output)]
        self._op("QLinearAdd", inputs, f"{output}/uint8").domain = "com.microsoft"

    def convolve(self, node: NodeProto, output: str) -> None:
        source, (kernel, bias) = node.input[0], (numpy_helper.to_array(self._weights[name]) for name in node.input[1:])
        kernel = kernel * self._units[source][:, None, None] / self._units[output][:, None, None, None]
        step = np.maximum(abs(kernel).max((1, 2, 3)), 1e-9) / MAX_WEIGHT
        exact = kernel / step[:, None, None, None]
        rounded = exact.round()
        # Rounding the weights shifts each output channel's mean, which the bias takes back.
        shift = (rounded - exact).sum((2, 3)) @ (self._seen[source].mean / self._units[source]) * step
        bias = (bias / self._units[output] - shift) / (step * self._grid(source)[0])
        weights = rounded.astype(np.int8), step, np.zeros(len(step), np.int8)
        inputs = [*self._operand(source), *weights, *self._grid(output), bias.round().clip(-2e9, 2e9).astype(np.int32)]
        self._op("QLinearConv", inputs, f"{output}/uint8").attribute.extend(node.attribute)

    def _grid(self, name: str) -> tuple[np.float32, np.uint8]:
        """The tensor's scale and zero point."""
        low = min((self._seen[name].low / self._units[name]).min(), 0) * HEADROOM
        scale = ((self._seen[name].high / self._units[name]).max() * HEADROOM - low) / 255
        return np.float32(scale), np.uint8(round(-low / scale))

    def _operand(self, name: str) -> list[Any]:
        return [f"{name}/uint8", *self._grid(name)]

    def _op(self, kind: str, inputs: list[Any], output: str) -> NodeProto:
        names = [each if isinstance(each, str) else f"{output}/{index}" for index, each in enumerate(inputs)]
        for name, each in zip(names, inputs, strict=True):
            if not isinstance(each, str):
                self.constants.append(numpy_helper.from_array(np.asarray(each), name))
        self.nodes.append(helper.make_node(kind, names, [output]))
        return self.nodes[-1]
