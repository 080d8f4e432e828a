"""The outside peer: supervision's InferenceSlicer and ByteTrack. It runs in its own environment; see peer.py.

Its callback uses foveate's detector, so a call costs the same on both sides, and its tiles run on every core.
"""

import json
import sys
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
import supervision as sv
from trackers import ByteTrackTracker

from foveate.detection.model import load_model
from foveate.detection.runtime import Detector
from foveate.optics.tiles import OVERLAP

TRACKED_SCORE = 0.4
"""ByteTrack's own 0.7 would start few tracks with a small model. AP50 counts every box, tracked or not."""


def main(job: dict[str, Any]) -> None:
    cv2.setNumThreads(1)
    model, out, calls = load_model(job["model"]), Path(job["out"]), []
    detector, size = Detector(model, "cpu", 1, model.labels(job["classes"])), np.array(model.size)

    def callback(tile: np.ndarray) -> sv.Detections:
        scale = (size / tile.shape[1::-1]).min()
        small = cv2.resize(tile, None, fx=scale, fy=scale)
        right, bottom = (size - small.shape[1::-1]).tolist()
        canvas = cv2.copyMakeBorder(small, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=(model.pad,) * 3)
        found = detector.detect(canvas[None])[0]
        calls.append(1)  # atomic, where += is not
        xyxy = (found.xyxy / scale).clip(0, tile.shape[1::-1] * 2)
        return sv.Detections(xyxy, confidence=found.score, class_id=found.label)

    slice_wh, overlap_wh = (tuple((size * job["tile"] * share).astype(int).tolist()) for share in (1, OVERLAP))
    slicer = sv.InferenceSlicer(
        callback, slice_wh, overlap_wh, overlap_metric=job["metric"], thread_workers=job["cores"]
    )
    out.mkdir()
    with (out / "frames.jsonl").open("w", 1, "utf-8") as file:
        for camera, (video, fps) in job["cameras"].items():
            tracker = ByteTrackTracker(
                frame_rate=fps, track_activation_threshold=TRACKED_SCORE, high_conf_det_threshold=TRACKED_SCORE
            )
            with av.open(video) as container:
                container.streams.video[0].thread_type = "AUTO"
                for index, picture in enumerate(container.decode(video=0)):
                    if index / fps >= job["seconds"]:
                        break
                    found = tracker.update(slicer(picture.to_ndarray(format="rgb24")))
                    objects = [
                        {"box": xyxy.tolist(), "score": float(score), "class": model.names[label]}
                        | {"id": int(track) if track >= 0 else None}
                        for xyxy, _, score, label, track, _ in found
                    ]
                    print(json.dumps({"camera": camera, "frame": index, "objects": objects}), file=file)
    summary = {"detector_calls": len(calls), "detector_seconds": detector.seconds}
    (out / "summary.json").write_text(json.dumps(summary), "utf-8")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
