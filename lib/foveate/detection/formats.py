"""Every model format, by name. The first that fits a file is taken."""

from foveate.detection import queries, yolo

FORMATS = {
    "yolox": yolo.X,
    "yolox-decoded": yolo.X_DECODED,
    "yolov5": yolo.V5,
    "yolov8": yolo.V8,
    "ultralytics-rt-detr": queries.ULTRALYTICS_RT_DETR,
    "ultralytics-rt-detr-scores": queries.ULTRALYTICS_RT_DETR_SCORES,
    "end-to-end": queries.END_TO_END,
    "detr": queries.DETR,
    "rt-detr-logits": queries.RT_DETR_LOGITS,
    "rt-detr": queries.RT_DETR,
}
FEEDS = {name: feed for row in FORMATS.values() for name, feed in row.feeds.items()}
"""The extra inputs of all formats together, as a file must run before its format is known."""
