"""DETR-ResNet-50 (Carion et al., 2020) as an ONNX graph, written straight from its published weights.

The input size is fixed, so the position embedding is a constant; batch norm is folded into the convolutions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from foveate.boxes import Array, Size

WIDTH, HEADS, LAYERS, STRIDE = 256, 8, 6, 32
BLOCKS = (3, 4, 6, 3)
BACKBONE = "model.backbone.conv_encoder.model"


def build(weights: Mapping[str, Array], size: Size) -> onnx.ModelProto:
    """The graph in Hugging Face's layout: `pixel_values` in, `logits` and `pred_boxes` out, for any batch."""
    net = _Writer(weights)
    features = net.backbone("pixel_values")
    projection = weights["model.input_projection.weight"], weights["model.input_projection.bias"]
    tokens = net.op("Reshape", net.op("Conv", features, *projection), np.array([0, WIDTH, -1]))
    memory = net.op("Transpose", tokens, perm=[0, 2, 1])

    places = net.constant(sine_embedding(size[0] // STRIDE, size[1] // STRIDE))
    for layer in (f"model.encoder.layers.{index}" for index in range(LAYERS)):
        placed = net.op("Add", memory, places)
        memory = net.feed_forward(layer, net.attend(f"{layer}.self_attn", memory, placed, placed, memory))

    keys = net.op("Add", memory, places)
    slots = weights["model.query_position_embeddings.weight"][None]
    # The first self-attention sees no picture, so the runtime folds it; the batch joins by broadcasting.
    state, asked = net.constant(np.zeros_like(slots)), net.constant(slots)
    for layer in (f"model.decoder.layers.{index}" for index in range(LAYERS)):
        placed = net.op("Add", state, asked)
        state = net.attend(f"{layer}.self_attn", state, placed, placed, state)
        state = net.attend(f"{layer}.encoder_attn", state, net.op("Add", state, asked), keys, memory)
        state = net.feed_forward(layer, state)
    box = state = net.layer_norm("model.decoder.layernorm", state)

    for index, activation in enumerate(("Relu", "Relu", "Sigmoid")):
        box = net.op(activation, net.linear(f"bbox_predictor.layers.{index}", box))
    logits = net.linear("class_labels_classifier", state)
    graph = net.model.graph
    graph.input.append(helper.make_tensor_value_info("pixel_values", TensorProto.FLOAT, ["batch", 3, *size[::-1]]))
    for name, value, columns in (("logits", logits, 92), ("pred_boxes", box, 4)):
        graph.node.append(helper.make_node("Identity", [value], [name]))
        graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", slots.shape[1], columns]))
    return net.model


def sine_embedding(columns: int, rows: int) -> Array:
    """[rows × columns, WIDTH]: sines and cosines of each cell's row, then of its column."""
    periods = 10000 ** np.linspace(0, 1, WIDTH // 4, endpoint=False)
    turns = (np.mgrid[:rows, :columns].reshape(2, -1).T + 1) / (rows, columns)
    angles = 2 * np.pi * turns[..., None] / periods
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(-1, WIDTH).astype(np.float32)


class _Writer:
    """Each method appends nodes, and returns the name of their result."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        graph = helper.make_graph([], "detr-resnet-50", [], [])
        self.model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.model.graph.initializer)}"
        self.model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = f"{kind}{len(self.model.graph.node)}"
        self.model.graph.node.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def conv(self, conv: str, norm: str, x: str, stride: int = 1) -> str:
        kernel = self.weights[f"{conv}.weight"]
        gamma, beta, mean, variance = (
            self.weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = gamma / np.sqrt(variance + 1e-5)
        folded = kernel * gain[:, None, None, None], beta - mean * gain
        return self.op("Conv", x, *folded, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)

    def backbone(self, x: str) -> str:
        x = self.op("Relu", self.conv(f"{BACKBONE}.conv1", f"{BACKBONE}.bn1", x, 2))
        x = self.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(BLOCKS, 1):
            for index in range(blocks):
                block, stride = f"{BACKBONE}.layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
                y = self.op("Relu", self.conv(f"{block}.conv1", f"{block}.bn1", x))
                y = self.op("Relu", self.conv(f"{block}.conv2", f"{block}.bn2", y, stride))
                y = self.conv(f"{block}.conv3", f"{block}.bn3", y)
                if index == 0:
                    x = self.conv(f"{block}.downsample.0", f"{block}.downsample.1", x, stride)
                x = self.op("Relu", self.op("Add", y, x))
        return x

    def linear(self, name: str, x: str, gain: float = 1) -> str:
        product = self.op("MatMul", x, self.weights[f"{name}.weight"].T * gain)
        return self.op("Add", product, self.weights[f"{name}.bias"] * gain)

    def layer_norm(self, name: str, x: str) -> str:
        return self.op("LayerNormalization", x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def attend(self, name: str, residual: str, query: str, key: str, value: str) -> str:
        def heads(x: str, order: list[int]) -> str:
            return self.op("Transpose", self.op("Reshape", x, np.array([0, 0, HEADS, WIDTH // HEADS])), perm=order)

        query = heads(self.linear(f"{name}.q_proj", query, (WIDTH // HEADS) ** -0.5), [0, 2, 1, 3])
        key = heads(self.linear(f"{name}.k_proj", key), [0, 2, 3, 1])
        value = heads(self.linear(f"{name}.v_proj", value), [0, 2, 1, 3])
        mixed = self.op("MatMul", self.op("Softmax", self.op("MatMul", query, key)), value)
        joined = self.op("Reshape", self.op("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, WIDTH]))
        return self.layer_norm(f"{name}_layer_norm", self.op("Add", self.linear(f"{name}.out_proj", joined), residual))

    def feed_forward(self, layer: str, x: str) -> str:
        y = self.linear(f"{layer}.fc2", self.op("Relu", self.linear(f"{layer}.fc1", x)))
        return self.layer_norm(f"{layer}.final_layer_norm", self.op("Add", y, x))
