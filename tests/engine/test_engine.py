"""`foveate.Engine`, as a caller uses it: arrays and a function in, tracks out."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import foveate
from foveate import DetectorError, UsageError
from foveate.engine.detectors import checked
from foveate.frame import Frame
from foveate.settings import options
from foveate.settings.fields import OUTPUT_KEYS, RUN_KEYS, SHARED_KEYS
from tests.detection.exports import export
from tests.servers import unended
from tests.stage import Stage, box, find_magenta, ground, painted

GROUND = ground((640, 360))
PERSON = box(300, 100)
PICTURE = painted(GROUND, PERSON)


def engine_of(function=find_magenta, **settings):
    return foveate.Engine(function, **{"input_size": 416, "class_names": ["person"], "budget": 5} | settings)


def play(engine, start_s=0.0, steps=6, frames=None):
    """The results of each step, at 10 frames a second."""
    return [engine.step(frames or {"gate": PICTURE}, start_s + n / 10) for n in range(steps)]


def test_tracks_come_as_arrays_a_record_events_and_crops():
    engine = engine_of()
    steps = [step["gate"] for step in play(engine)]
    first, last = steps[0], steps[-1]
    assert first.xyxy.shape == (0, 4) and first.crops() == [] and first.record["looks"]
    assert np.allclose(last.xyxy, [PERSON], atol=4)
    assert (last.id.tolist(), last.class_name.tolist(), last.confirmed.tolist()) == ([1], ["person"], [True])
    assert json.loads(json.dumps(last.record)) == last.record
    assert (last.record["camera"], last.record["frame"], last.record["time"]) == ("gate", 5, 0.5)
    x0, y0, x1, y1 = last.xyxy[0].round().astype(int)
    assert np.array_equal(last.crops()[0], PICTURE[y0:y1, x0:x1]) and last.crops((64, 128))[0].shape == (128, 64, 3)
    events = [event for step in steps for event in step.events] + engine.close()
    assert [event["event"] for event in events] == ["start", "end"] and engine.close() == []
    with pytest.raises(UsageError, match="closed"):
        engine.step({"gate": PICTURE}, 1)


def test_a_crop_across_the_seam_of_a_panorama_is_whole():
    sphere = painted(ground((1920, 960)), box(1905, 440))
    tracks = play(engine_of(lens="equirect", budget=None), frames={"gate": sphere})[-1]["gate"]
    (crop,) = tracks.crops()
    assert tracks.xyxy[0, 2] > 1920 and (crop[..., 1] == 0).mean() > 0.7


def test_supervisions_detections_go_in_and_come_out(monkeypatch):
    """supervision needs the other build of OpenCV, so this stands in for its `Detections`."""

    def detections(xyxy, **columns):
        return SimpleNamespace(xyxy=xyxy, **columns)

    def detect(pictures):
        return [detections(r[:, :4], confidence=r[:, 4], class_id=r[:, 5].astype(int)) for r in find_magenta(pictures)]

    monkeypatch.setitem(sys.modules, "supervision", SimpleNamespace(Detections=detections))
    tracks = play(engine_of(detect))[-1]["gate"]
    assert tracks.record == play(engine_of())[-1]["gate"].record
    out = tracks.to_supervision()
    assert (out.tracker_id.tolist(), out.class_id.tolist(), out.data["class_name"].tolist()) == ([1], [0], ["person"])


def test_a_unix_clock_gives_the_tracks_of_one_that_starts_at_zero():
    early, late = (play(engine_of(), start_s, 12)[-1]["gate"].record for start_s in (0, 1_800_000_000))
    assert late["time"] == pytest.approx(1_800_000_001.1, abs=1e-5) and late | {"time": 1.1} == early


def test_a_photo_has_its_tracks_at_once():
    engine = engine_of(budget=None)
    found = [engine.step({"card": picture}, n, photos=True)["card"] for n, picture in enumerate([PICTURE, GROUND])]
    assert [len(tracks) for tracks in found] == [1, 0]


def test_cameras_come_and_go_with_settings_of_their_own_and_no_id_repeats():
    whole = [[0, 0], [1, 0], [1, 1], [0, 1]]
    engine = engine_of(budget=20, min_score=0.95, cameras={"gate": {"min_score": 0.4}})
    steps = play(engine)
    engine.add("yard", zones={"all": whole}, min_score=0.4)
    steps += play(engine, 1, frames={"yard": PICTURE, "lane": PICTURE})
    assert {name: tracks.confirmed.tolist() for name, tracks in steps[-1].items()} == {"yard": [True], "lane": [False]}
    assert engine.status["yard"].zones == {"all": {"person": 1}}
    steps += play(engine, 2)
    assert steps[-1]["gate"].id.tolist() == [1]
    events = engine.remove("gate")
    assert [event["event"] for event in events] == ["end"] and "gate" not in engine.status
    again = play(engine, 3)
    assert (again[-1]["gate"].id.tolist(), again[-1]["gate"].confirmed.tolist()) == ([2], [True])
    before, after = ([e for step in part for own in step.values() for e in own.events] for part in (steps, again))
    assert not unended(before + events + after + engine.close())


def test_cameras_that_are_stepped_one_by_one_all_get_looks():
    engine = engine_of(budget=20)
    for n in range(30):
        found = [len(engine.step({name: PICTURE}, n / 30)[name]) for name in "abc"]
    assert found == [1, 1, 1]


def test_an_answer_that_comes_after_a_camera_ended_opens_no_second_visit():
    stage = Stage()
    stage.delay = 3
    stage.play(lambda t: painted(GROUND, box(100 + 100 * t, 100)), 2)
    while not stage.records[-1]["looks"]:
        stage.play(lambda t: painted(GROUND, box(100 + 100 * t, 100)), 0.1)
    ticker = stage.engine._ticker
    ticker.end(0)
    for _ in range(5):
        ticker.step(None, 0)
    assert stage.end().kinds() == ["start", "end"]


@pytest.mark.parametrize(
    ("frames", "time_s", "said"),
    [
        (PICTURE, 1, "by camera name"),
        ({"gate": None}, 1, "'gate' is None"),
        ({"gate": "gate.mp4"}, 1, "of type str"),
        ({"gate": PICTURE / 255}, 1, "dtype float64"),
        ({"gate": PICTURE[..., 0]}, 1, r"shape \(360, 640\)"),
        ({"gate": PICTURE.transpose(2, 0, 1)}, 1, r"shape \(3, 360, 640\)"),
        ({"gate": PICTURE[:0]}, 1, "is empty"),
        ({"gate": np.broadcast_to(np.uint8(0), (20_000, 20_000, 3))}, 1, "too large"),
        ({"gate": PICTURE, 7: PICTURE}, 1, "name is text"),
        ({"gate": PICTURE, "a/b": PICTURE}, 1, "can't have '/'"),
        ({"gate": PICTURE}, 0.1, "went back from 0.2 to 0.1"),
        ({"gate": PICTURE}, float("nan"), "time_s is nan"),
        ({"gate": PICTURE}, "now", "time_s is 'now'"),
    ],
)
def test_a_bad_step_names_its_cause_and_changes_nothing(frames, time_s, said):
    engine, clean = engine_of(), engine_of()
    play(engine, steps=3), play(clean, steps=3)
    with pytest.raises(UsageError, match=said):
        engine.step(frames, time_s)
    assert play(engine, 0.3)[-1]["gate"].record == play(clean, 0.3)[-1]["gate"].record
    assert list(engine.status) == ["gate"]


def test_views_of_arrays_and_numpy_times_are_taken():
    engine, bgr = engine_of(), PICTURE[..., ::-1].copy()
    colours = np.random.default_rng(0).integers(0, 256, (33, 47, 3), np.uint8)
    planes = (Frame.from_rgb(rgb).planes for rgb in (colours[..., ::-1], colours[..., ::-1].copy()))
    assert all(map(np.array_equal, *planes))
    for time_s in np.arange(6, dtype=np.float32) / 10:
        tracks = engine.step({"gate": bgr[..., ::-1]}, time_s)["gate"]
    assert len(tracks) == 1


def each(row):
    return lambda pictures: [np.array([row])] * len(pictures)


def test_a_detector_whose_boxes_are_shares_of_the_picture_is_told_so_but_not_one_that_has_given_pixels():
    with pytest.raises(DetectorError, match=r"from 0 to 1, such as -0.01, 0.2, 0.4, 1.02: multiply"):
        play(engine_of(each([-0.01, 0.2, 0.4, 1.02, 0.9, 0])))
    detect = checked(lambda rows: [rows], 1)
    assert [len(detect([row])[0]) for row in ([5, 5, 50, 90, 0.9, 0], [0, 0, 1, 1, 0.9, 0])] == [1, 1]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (lambda pictures: 1 / 0, "raised ZeroDivisionError"),
        (lambda pictures: None, "one NoneType for a batch of"),
        (lambda pictures: [[]] * 99, "99 results for a batch of"),
        (lambda pictures: [None] * len(pictures), "None for a picture"),
        (lambda pictures: ["person"] * len(pictures), "str can't be read"),
        (each([1, 1, 9, 9, 0.5]), r"shape \(1, 5\)"),
        (each([1, 1, np.nan, 9, 0.5, 0]), "NaN"),
        (each([1, 1, 9, 9, 87, 0]), "score outside 0 to 1"),
        (each([1, 1, 9, 9, 0.5, 1]), "not an index into its 1 class_names"),
        (each([100, 100, 20, 40, 0.5, 0]), "as a width and height would"),
    ],
)
def test_a_detectors_fault_is_named_and_costs_no_event(fault, said):
    """It fails in the very step in which the person is confirmed."""
    detector = [find_magenta]
    engine, events = engine_of(lambda pictures: detector[0](pictures), budget=None), []
    engine.step({"gate": PICTURE}, 0)
    detector[0] = fault
    with pytest.raises(DetectorError, match=said):
        engine.step({"gate": PICTURE, "new": PICTURE}, 0.1)
    detector[0] = find_magenta
    for step in play(engine, 0.2, frames={"gate": PICTURE, "new": PICTURE}):
        events += step["gate"].events + step["new"].events
    assert len(step["gate"]) == len(step["new"]) == 1
    assert sorted(event["event"] for event in events + engine.close()) == ["end", "end", "start", "start"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"input_size": None}, "give input_size"),
        ({"class_names": None}, "class_names"),
        ({"input_size": 416.5}, "whole number"),
        ({"input_size": (416, 8)}, "each side"),
        ({"bugdet": 3}, "did you mean 'budget'"),
        ({"classes": "persn"}, "Did you mean 'person'"),
        ({"out": "results"}, "setting of foveate.run"),
        ({"alerts": {"visitor": {"clip": True}}}, "`clip` is a setting of foveate.run"),
        ({"cameras": {"gate": "gate.mp4"}}, "its frames to `step`"),
        ({"cameras": {"gate": {"min_size": 0}}}, "camera 'gate': min_size"),
    ],
)
def test_a_bad_setting_is_refused_when_the_engine_is_made(settings, said):
    with pytest.raises(UsageError, match=said):
        engine_of(**settings)


@pytest.mark.parametrize("sources", [PICTURE, [PICTURE], {"gate": PICTURE}])
def test_run_sends_arrays_to_the_engine(sources):
    with pytest.raises(UsageError, match=r"use foveate\.Engine"):
        foveate.run(sources)


def test_every_setting_is_a_typed_keyword():
    keys = {*RUN_KEYS, *SHARED_KEYS, *OUTPUT_KEYS} - {"cameras", "defaults", "model"}
    assert options.RunOptions.__optional_keys__ == keys


LEAVES_NOTHING = """
import sys, numpy, psutil, threading, foveate
engine = foveate.Engine(sys.argv[1], budget=5)
for n in range(5):
    tracks = engine.step({"gate": numpy.zeros((360, 640, 3), "uint8")}, n / 10)["gate"]
engine.close()
print(len(tracks) > 0, "ray" in sys.modules, threading.active_count(), psutil.Process().children())
"""


def test_a_model_file_needs_no_ray_and_leaves_no_file_thread_or_process(tmp_path):
    (here := tmp_path / "here").mkdir()
    command = [sys.executable, "-c", LEAVES_NOTHING, export(tmp_path, "yolov8")]
    done = subprocess.run(command, cwd=here, capture_output=True, text=True)
    assert done.stdout == "True False 1 []\n" and not list(here.iterdir()), done.stderr
