import json
import runpy
import sys
from dataclasses import replace
from itertools import islice

import av
import numpy as np
import pytest

from bench.throughput import study as studies
from bench.throughput.meter import GRAPH, time_command, time_foveate
from bench.throughput.replay import Trial, replay
from bench.throughput.scenes import Scene, load_scene, write_footage
from bench.throughput.score import Scorer
from bench.throughput.study import Study
from foveate import Engine
from foveate.evaluation.truth import About
from foveate.settings import Camera
from foveate.sources.open import read_frames


@pytest.fixture
def model(data):
    return str(data / "models" / "yolox_nano.onnx")


@pytest.fixture
def square(tmp_path):
    """A bright square that crosses a dark frame in ten frames."""
    pictures = np.zeros((10, 96, 192, 3), np.uint8)
    for frame, picture in enumerate(pictures):
        picture[24:48, 12 * frame : 12 * frame + 24] = 255
    truth = np.array([[frame + 1, 1, 12 * frame, 24, 24, 24, 1, 1, 1] for frame in range(10)])
    about = About(192, 96, 10, 10, "flat", ["person"])
    write_footage(tmp_path / "square", about, map(av.VideoFrame.from_ndarray, pictures), truth, 10)
    return load_scene(tmp_path / "square", tmp_path)


def sloppy_records(scene, strays):
    """The labels, shaken, with misses, repeats and tied scores."""
    random = np.random.default_rng(0)
    for (camera, frame, name), rows in scene.truth().rows.items():
        boxes = np.repeat(rows[:, 1:5], random.choice(3, len(rows), p=(0.7, 0.25, 0.05)), 0)
        boxes = np.vstack([boxes + random.normal(0, 0.06, boxes.shape) * (boxes[:, 2:3] - boxes[:, :1]), *strays])
        boxes[:, ::2] -= scene.cameras[camera].about.width * (random.random((len(boxes), 1)) < 0.1)
        yield camera, frame, [{"box": box, "score": round(random.random() ** 4, 2), "class": name} for box in boxes]


@pytest.mark.parametrize("name, strays", [("site", 0), ("sphere", 0), ("plaza", 9)])
def test_the_scores_are_the_yardsticks(data, tmp_path, name, strays):
    if not (yardstick := data.parent / "yardstick" / "score.py").exists():
        pytest.skip(f"no yardstick at {yardstick}")
    scene, objects = load_scene(name, tmp_path), {}
    for camera, frame, said in sloppy_records(scene, [(0, 0, 9, 9)] * strays):
        objects.setdefault((camera, frame), []).extend(said)
    records = [{"camera": camera, "frame": frame, "objects": said} for (camera, frame), said in objects.items()]
    ours = Scorer(scene.truth()).add(records).scores()
    theirs = runpy.run_path(str(yardstick))["score"](data / "scenes" / name, objects)
    assert theirs["ap50"] > 0
    assert {key: round(ours[key], 4 if key == "ap50" else 3) for key in theirs} == theirs


def test_a_late_find_and_a_change_of_id_show_in_the_delay_and_idf1(square):
    def record(frame):
        box = [12 * frame, 24, 12 * frame + 24, 48]
        return {
            "camera": "square",
            "frame": frame,
            "objects": [{"box": box, "score": 1, "class": "Person", "id": frame // 7}],
        }

    scores = Scorer(square.truth()).add(map(record, range(2, 10))).scores()
    assert scores == pytest.approx({"ap50": 0.8, "found": 1, "found_in_1s": 1, "delay_s": 0.2, "idf1": 2 * 5 / 18})
    assert Scorer(square.truth(0.5)).add(map(record, range(10))).scores()["idf1"] == 1
    assert Scorer(square.truth()).scores()["idf1"] == 0


def test_a_trial_that_drops_frames_gives_the_tracks_of_a_video_that_begins_there(model, tmp_path):
    sources = load_scene("station", tmp_path).sources()
    frames = list(islice(read_frames(Camera(source=sources["station"]["source"])), 3, 14))
    with Engine(model, classes=["person"], budget=5, device="cpu") as engine:
        alone = [engine.step({"station": frame}, frame.time_s)["station"].record["objects"] for frame in frames]
    steps = replay(sources, model, [Trial(budget=5, skip=1), Trial(budget=5, skip=3)], 0.55)
    records = [record for step in steps if step.trial == 1 for record in step.records]
    assert [record["frame"] for record in records] == list(range(3, 14))
    assert alone[-1] and [record["objects"] for record in records] == alone


def test_a_replay_among_others_gives_the_records_and_calls_of_the_real_command(model, tmp_path):
    cameras = load_scene("plaza", tmp_path).sources() | load_scene("station", tmp_path).sources()
    # The graph gives the same records (tests/pipeline/test_ways_to_run.py), and is slow to start.
    without_ray = tuple(word.replace("on_ray=True", "on_ray=False") for word in GRAPH)
    reading = time_foveate(cameras, without_ray, model=model, budget=6, duration=1)
    trials = [Trial("sweep", 3), Trial(budget=6, apart=True), Trial(budget=6)]
    steps = [step for step in replay(cameras, model, trials, 1) if step.trial == 2]
    real, replayed = (
        {(record["camera"], record["frame"]): record for record in records}
        for records in (reading.records(), (record for step in steps for record in step.records))
    )
    assert len(real) == 35 and any(record["objects"] for record in real.values())
    assert json.loads(json.dumps([replayed[key] for key in sorted(replayed)])) == [real[key] for key in sorted(real)]
    assert sum(step.calls for step in steps) == reading.figures()["calls"]


def test_the_meter_counts_the_cpu_of_children_and_leaves_out_start_up(tmp_path):
    child = """
import pathlib, sys, time
(out := pathlib.Path(sys.argv[1])).mkdir()
(out / "summary.json").write_text('{"detector_seconds": 0, "detector_calls": 0}')
with (out / "frames.jsonl").open("w", 1) as file:
    for frame in range(11):
        while time.process_time() < 0.6 + 0.06 * frame: pass
        print("{}", file=file)
time.sleep(0.2)
"""
    parent = "import subprocess, sys; subprocess.run([sys.executable, '-c', *sys.argv[1:]])"
    figures = time_command([sys.executable, "-c", parent, child, str(tmp_path / "run")], tmp_path / "run").figures()
    assert 40 < figures["cpu_ms"] < 80
    assert figures["first_record_s"] > 0.5 and 0 < figures["pss_mb"] <= figures["rss_mb"]


def test_a_mot_sequence_runs_as_video_and_each_run_is_kept_until_the_code_changes(data, model, tmp_path, monkeypatch):
    plaza, folder = load_scene("plaza", tmp_path).cameras["plaza"], tmp_path / "MOT-01"
    (folder / "img1").mkdir(parents=True), (folder / "gt").mkdir()
    with av.open(str(plaza.video)) as container:
        for number, picture in enumerate(islice(container.decode(video=0), 10), 1):
            picture.to_image().save(folder / "img1" / f"{number:06}.jpg", quality=95)
    (folder / "seqinfo.ini").write_text("[Sequence]\r\nframeRate=10\r\nimWidth=768\r\nimHeight=576\r\n", "utf-8-sig")
    others = [[1, 90, 0, 0, 9, 9, 0, 7, 1], [1, 91, 0, 0, 9, 9, 0, 3, 1]]
    np.savetxt(folder / "gt" / "gt.txt", [*plaza.truth()[plaza.truth()[:, 0] <= 10], *others], "%g", ",")

    study, trials = Study(tmp_path, model, [str(folder)]), [Trial("whole", 2.0)]
    (scene,) = study.scenes()
    assert scene.cameras["MOT-01"].truth()[-1, [1, 6, 7]].tolist() == [90, 0, 1]
    (run,) = study.scored(scene, trials)
    assert run["calls"] <= 4 and run["ap50"] > 0.6 and run["idf1"] > 0.6 and run["hota"] > 0.3

    monkeypatch.setattr(studies, "replay", lambda *_: pytest.fail("it ran again"))
    assert replace(study).scored(scene, trials) == [run]
    monkeypatch.setattr(studies, "CODE", studies.CODE[1:])
    with pytest.raises(pytest.fail.Exception):
        replace(study).scored(scene, trials)


def test_budgets_follow_from_the_size_of_a_scene(square):
    footage = square.cameras["square"]
    hd = replace(footage, about=replace(footage.about, width=1920, height=1080))
    assert square.budgets() == (0.5, 1, 2, 5)
    assert Scene("site", dict.fromkeys("abcdefgh", hd)).budgets() == (5, 10, 20, 50)
