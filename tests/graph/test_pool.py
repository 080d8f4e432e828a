"""How the pool paces a detector, and how a model travels."""

import asyncio
from pathlib import Path

import numpy as np
import onnx
import pytest

from foveate.actors.detector import Detector, DetectorSetup, Reply
from foveate.actors.dispatcher import Pace
from foveate.actors.timing import DETECTOR_QUEUE_S, TICK_S
from foveate.attention.bids import GRANT, Crops
from foveate.boxes import Boxes
from foveate.detection.model import load_model
from foveate.detection.parcel import pack, unpack
from foveate.engine.detectors import function_model
from foveate.pipeline import loading
from tests.detection.exports import export


@pytest.mark.parametrize(
    ("device", "batch", "run_s"), [("cpu", 1, 0.008), ("cuda", 8, 0.004), ("cuda", 8, 0.03), ("cuda", 8, 0.15)]
)
def test_a_detector_is_kept_busy_with_whole_batches_within_the_latency_bound(device, batch, run_s):
    pace = Pace(on_gpu=device != "cpu")
    queue, free_at, served = [], 0.0, []
    for now in np.arange(0, 20, TICK_S):
        while queue and queue[0][0] <= now:
            _, calls, runs, counted = queue.pop(0)
            pace.learn(Reply(None, runs * run_s, batch, ""), calls)
            pace.runs -= counted
        if calls := pace.room():
            runs, counted = -(-calls // batch), -(-calls // pace.batch)
            free_at = max(free_at, now) + runs * run_s
            queue.append((free_at, calls, runs, counted))
            pace.runs += counted
            served += [(calls, free_at - now)] * bool(now >= 10)
    calls, waits_s = np.transpose(served)
    assert calls.sum() / 10 >= 0.95 * batch / run_s
    assert waits_s.max() <= max(DETECTOR_QUEUE_S + run_s, 2 * run_s) + 1e-6


def test_a_model_travels_whole_and_only_once(tmp_path, monkeypatch):
    path = Path(export(tmp_path, "yolox"))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=64)
    model = load_model(str(path))
    grants = np.zeros(1, GRANT)
    grants["size"] = model.size
    crops = Crops(grants, np.random.default_rng(0).integers(256, size=3 * np.prod(model.size), dtype=np.uint8))
    expected = asyncio.run(Detector(DetectorSetup(model, None, "cpu", 1)).detect(crops)).found
    digest, data = pack(model)
    path.unlink()
    (path.parent / "weights").unlink()

    monkeypatch.setenv("FOVEATE_CACHE", str(tmp_path / "node"))
    assert unpack(model, digest, lambda: data).cache == tmp_path / "node"
    found = asyncio.run(Detector(DetectorSetup(model, (digest, "not fetched"), "cpu", 1)).detect(crops)).found
    assert len(found) and np.array_equal(found, expected)


def test_the_wait_for_an_engine_shows_progress(monkeypatch, caplog):
    polls = iter([False, False, True])
    monkeypatch.setattr(loading, "PROGRESS_EVERY_S", -1)
    loading.await_model(lambda _: next(polls), lambda: False, "tensorrt")
    assert [text.partition(":")[0] for text in caplog.messages] == ["Building the TensorRT engine"] * 2


def crops_of(camera, model, x):
    """Half of call 0."""
    grants = np.zeros(1, GRANT)
    grants["camera"], grants["xy"], grants["size"] = camera, (x * model.size[0] // 2, 0), np.divide(model.size, (2, 1))
    return Crops(grants, np.full(3 * grants["size"].prod(), camera, np.uint8))


def test_groups_share_a_call_and_one_that_never_sends_its_crops_holds_up_no_other():
    model = function_model(64, ["thing"])
    detector, painted = Detector(DetectorSetup(model, None, "cpu", 1, is_function=True)), []

    async def users_function():
        found = None
        for _ in range(2):
            painted.append(set(np.unique(await detector.next_pictures(found)).tolist()) - {model.pad})
            found = [Boxes(np.array([[2.0, 2, 9, 9], [40, 2, 49, 9]]), np.ones(2), np.zeros(2, int))]
        detector._function.answers.put(found)

    async def two_jobs():
        serving = asyncio.create_task(users_function())
        looks = [detector.look("a", crops_of(camera, model, x)) for x, camera in enumerate((5, 7))]
        *shared, _ = await asyncio.gather(*looks, detector.run("a", groups=2))
        _, alone = await asyncio.gather(detector.run("b", groups=2), detector.look("b", crops_of(5, model, 0)))
        await serving
        return shared, alone, await detector.look("b", crops_of(7, model, 1))

    shared, alone, late = asyncio.run(two_jobs())
    assert painted == [{5, 7}, {5}] and late is None
    assert [found["camera"].tolist() for found in (*shared, alone)] == [[5], [7], [5]]
