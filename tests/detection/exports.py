"""Tiny ONNX files in each maker's layout, written from the makers' formulas and not from foveate's."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZE = (96, 64)
# x0, y0, x1, y1, score, label
OBJECTS = np.array([[10, 8, 30, 48, 0.9, 0], [50, 20, 90, 60, 0.6, 2]], np.float32)


def cxcywh(objects):
    return np.hstack([(objects[:, :2] + objects[:, 2:4]) / 2, objects[:, 2:4] - objects[:, :2]])


def cell_count(size):
    return sum((size[0] // stride) * (size[1] // stride) for stride in (8, 16, 32))


def scores(objects, rows, classes):
    table = np.full((rows, classes), 1e-4, np.float32)
    table[np.arange(len(objects)), objects[:, 5].astype(int)] = objects[:, 4]
    return table


def boxes(objects, rows, scale=1):
    table = np.tile(np.float32([40, 40, 8, 8]), (rows, 1))
    table[: len(objects)] = cxcywh(objects)
    return table / scale


def with_objectness(objects, rows, classes):
    root = np.sqrt(scores(objects, rows, classes))
    return np.hstack([boxes(objects, rows), root.max(1, keepdims=True), root])


def yolox(objects, size, classes):
    decoded = with_objectness(objects, cell_count(size), classes)
    table = np.tile(decoded[-1], (len(decoded), 1))
    table[:, :4] = 0.5
    for row in decoded[: len(objects)]:  # each in its own cell of the second level
        column, line = (row[:2] // 16).astype(int)
        cell = (size[0] // 8) * (size[1] // 8) + line * (size[0] // 16) + column
        table[cell] = [*(row[:2] / 16 - (column, line)), *np.log(row[2:4] / 16), *row[4:]]
    return {"output": table}


def yolov8(objects, size, classes):
    rows = cell_count(size)
    return {"output0": np.hstack([boxes(objects, rows), scores(objects, rows, classes)]).T}


def padded(table):
    return np.pad(table, ((0, 300 - len(table)), (0, 0)))


def detr(objects, size, classes):
    chances = scores(objects, 100, classes)
    chances = np.hstack([chances, 1 - chances.sum(1, keepdims=True)])
    return {"logits": np.log(chances) + 7, "pred_boxes": boxes(objects, 100, size * 2)}


def rt_detr_logits(objects, size, classes):
    chances = scores(objects, 300, classes)
    return {"logits": np.log(chances / (1 - chances)), "pred_boxes": boxes(objects, 300, size * 2)}


def rt_detr(objects, size, classes):
    table = padded(objects)
    return {"labels": table[:, 5].astype(np.int64), "boxes": table[:, :4] / (size * 2), "scores": table[:, 4]}


LAYOUTS = {
    "yolox": yolox,
    "yolox-decoded": lambda objects, size, classes: {"output": with_objectness(objects, cell_count(size), classes)},
    "yolov5": lambda objects, size, classes: {"output0": with_objectness(objects, 3 * cell_count(size), classes)},
    "yolov8": yolov8,
    "end-to-end": lambda objects, size, classes: {"output0": padded(objects)},
    "ultralytics-rt-detr": lambda objects, size, classes: {
        "output0": padded(np.hstack([cxcywh(objects) / (size * 2), objects[:, 4:]]))
    },
    "ultralytics-rt-detr-scores": lambda objects, size, classes: {
        "output0": np.hstack([boxes(objects, 300, size * 2), scores(objects, 300, classes)])
    },
    "detr": detr,
    "rt-detr-logits": rt_detr_logits,
    "rt-detr": rt_detr,
}


def export(folder, layout, objects=OBJECTS, size=SIZE, classes=80, **options):
    return write(folder, LAYOUTS[layout](objects, size, classes), size, **options)


def write(folder, outputs, size=SIZE, batch=1, free_size=False, half=False, about=None, mask=False, expects=None):
    """A model that gives these outputs for any picture; with `expects`, zeros unless its planes have those means."""
    real, nodes, constants = np.float16 if half else np.float32, [], []

    def op(kind, *inputs, name=None, **attributes):
        names = list(inputs)
        for index, value in enumerate(inputs):
            if not isinstance(value, str):
                names[index] = f"constant{len(constants)}"
                constants.append(numpy_helper.from_array(np.asarray(value), names[index]))
        nodes.append(helper.make_node(kind, names, [name or f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    element = helper.np_dtype_to_tensor_dtype(np.dtype(real))
    shape = [batch or "batch", 3, *(("height", "width") if free_size else size[::-1])]
    inputs, results = [helper.make_tensor_value_info("images", element, shape)], []
    means = op("ReduceMean", op("Cast", "images", to=TensorProto.FLOAT), axes=[2, 3], keepdims=0)
    error = op("ReduceMax", op("Abs", op("Sub", means, np.float32(expects or 0))), axes=[1])
    gate = op("Cast", op("Less", error, np.float32(0.01 if expects else np.inf)), to=element)
    if mask:
        inputs.append(helper.make_tensor_value_info("pixel_mask", TensorProto.INT64, [shape[0], 64, 64]))
        gate = op("Mul", gate, op("ReduceMin", op("Cast", "pixel_mask", to=element), axes=[1], keepdims=0))
        gate = op("ReduceMin", gate, axes=[1])
    for name, value in outputs.items():
        result = op("Mul", op("Reshape", gate, np.array([-1] + [1] * value.ndim)), value.astype(real))
        if name == "boxes":
            inputs.append(helper.make_tensor_value_info("orig_target_sizes", TensorProto.INT64, [shape[0], 2]))
            sizes = op("Cast", op("Tile", "orig_target_sizes", np.array([1, 2])), to=element)
            result = op("Mul", result, op("Reshape", sizes, np.array([-1, 1, 4])))
        kind = TensorProto.INT64 if value.dtype == np.int64 else element
        results.append(helper.make_tensor_value_info(op("Cast", result, name=name, to=kind), kind, None))
    return save(folder, helper.make_graph(nodes, "tiny", inputs, results, constants), about)


def save(folder, graph, about=None):
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, about or {})
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    return str(folder / "model.onnx")
