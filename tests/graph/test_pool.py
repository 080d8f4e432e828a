"""How the pool paces a detector, and how a model travels."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import pytest

from foveate.actors.detector import Detector, DetectorSetup, Reply
from foveate.attention.bids import GRANT, Crops
from foveate.detection.model import load_model
from foveate.detection.parcel import pack, unpack
from foveate.graph import pool
from foveate.graph.layout import DetectorSlot, Node
from foveate.graph.pool import LATENCY_S, Member, Pool
from foveate.pipeline import loading
from tests.detection.exports import export

TICK_S = 0.05


@pytest.mark.parametrize(
    ("device", "batch", "run_s"), [("cpu", 1, 0.008), ("cuda", 8, 0.004), ("cuda", 8, 0.03), ("cuda", 8, 0.15)]
)
def test_a_detector_is_kept_busy_with_whole_batches_within_the_latency_bound(device, batch, run_s):
    member = Member(DetectorSlot(Node("a", "a", 2), 0, device, 1), None)
    queue, free_at, served = [], 0.0, []
    for now in np.arange(0, 20, TICK_S):
        while queue and queue[0][0] <= now:
            _, calls, runs, counted = queue.pop(0)
            member.learn(Reply(None, runs * run_s, batch, ""), calls)
            member.runs -= counted
        if calls := member.room():
            runs, counted = -(-calls // batch), -(-calls // member.batch)
            free_at = max(free_at, now) + runs * run_s
            queue.append((free_at, calls, runs, counted))
            member.runs += counted
            served += [(calls, free_at - now)] * bool(now >= 10)
    calls, waits_s = np.transpose(served)
    assert calls.sum() / 10 >= 0.95 * batch / run_s
    assert waits_s.max() <= max(LATENCY_S + run_s, 2 * run_s) + 1e-6


def test_a_model_travels_whole_and_only_once(tmp_path, monkeypatch):
    path = Path(export(tmp_path, "yolox"))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=64)
    model = load_model(str(path))
    grants = np.zeros(1, GRANT)
    grants["size"] = model.size
    crops = Crops(grants, np.random.default_rng(0).integers(256, size=3 * np.prod(model.size), dtype=np.uint8))
    expected = Detector(DetectorSetup(model, None, "cpu", 1)).detect(crops).found
    digest, data = pack(model)
    path.unlink()
    (path.parent / "weights").unlink()

    monkeypatch.setenv("FOVEATE_CACHE", str(tmp_path / "node"))
    assert unpack(model, digest, lambda: data).cache == tmp_path / "node"
    found = Detector(DetectorSetup(model, (digest, "not fetched"), "cpu", 1)).detect(crops).found
    assert len(found) and np.array_equal(found, expected)


def test_the_wait_for_an_engine_shows_progress(monkeypatch, caplog):
    polls = iter([[], [], ["ready"]])
    monkeypatch.setattr(pool.ray, "wait", lambda refs, timeout: (next(polls), []))
    monkeypatch.setattr(loading, "PROGRESS_EVERY_S", -1)
    building = Pool(Mock(labels=[0]), Mock(embedded=True), Mock(stopping=lambda: False), Mock())
    building.members = [Member(DetectorSlot(Node("a", "a", 2), 0, "tensorrt", 1), Mock())]
    building.await_start()
    assert [text.partition(":")[0] for text in caplog.messages] == ["Building the TensorRT engine"] * 2
