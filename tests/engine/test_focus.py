"""Runs of a video with a sub stream: what is found, and how much of the main stream that takes."""

import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

import foveate
from tests.stage import box, find_magenta, ground, painted

SIZE, SMALL = (960, 540), (240, 136)
GROUND = ground(SIZE)


def film(path, draw, seconds, rate, size, key_s):
    with av.open(str(path), "w") as container:
        options = {"g": str(key_s * rate), "sc_threshold": "0", "preset": "ultrafast", "threads": "1"}
        stream = container.add_stream("libx264", rate, options, width=size[0], height=size[1])
        for tick in range(seconds * rate):
            rgb = cv2.resize(draw(tick / rate), size, interpolation=cv2.INTER_AREA)
            picture = av.VideoFrame.from_ndarray(rgb, "rgb24")
            picture.pts, picture.time_base = tick, Fraction(1, rate)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def run(folder, draw, seconds, rate=10, key_s=2, draw_sub=None, sub_rate=None, **settings):
    """The records, the events, and the camera's summary."""
    main = film(folder / "main.mp4", draw, seconds, rate, SIZE, key_s)
    sub = film(folder / "sub.mp4", draw_sub or draw, seconds, sub_rate or rate, SMALL, 2)
    cameras, out = {"gate": {"source": main, "substream": sub} | settings}, folder / "out"
    records = list(foveate.run(cameras, model=find_magenta, input_size=416, class_names=["person"], out=out))
    events = [json.loads(line) for line in (out / "events.jsonl").read_text().splitlines()]
    return records, events, json.loads((out / "summary.json").read_text())["cameras"]["gate"]


@pytest.mark.parametrize(("revisit", "most_decoded"), [(24, 0.12), (6, 1)])
def test_what_the_sub_stream_does_not_show_is_found_within_revisit_even_with_rare_key_frames(
    tmp_path, revisit, most_decoded
):
    def draw(time_s):
        return painted(GROUND, box(500, 300, 50)) if time_s > 2.2 else GROUND

    _, events, camera = run(tmp_path, draw, revisit + 8, 2, 10, lambda _: GROUND, revisit=revisit)
    (start,) = (event for event in events if event["event"] == "start")
    assert start["time"] <= 2.2 + revisit and start["box"] == pytest.approx(box(500, 300, 50), abs=3)
    assert camera["longest_unexamined_s"] <= revisit and camera["decoded_share"] <= most_decoded


@pytest.mark.parametrize(
    ("height", "sub_rate", "decoded"), [(56, 10, (0.8, 1)), (300, 10, (0, 0.55)), (300, 4, (0.8, 1))]
)
def test_a_small_walker_is_followed_in_the_main_stream_and_a_large_one_only_pictured_there(
    tmp_path, height, sub_rate, decoded
):
    def draw(time_s):
        return painted(GROUND, box(50 + 90 * time_s, 150, height))

    records, events, camera = run(tmp_path, draw, 8, sub_rate=sub_rate)
    assert [event["event"] for event in events] == ["start", "end"]
    errors = [abs(record["objects"][0]["box"][0] - 50 - 90 * record["time"]) for record in records[10:]]
    assert np.mean(errors) < 0.05 * height and decoded[0] <= camera["decoded_share"] <= decoded[1] + 0.02


def test_a_best_picture_is_the_main_streams(tmp_path):
    """The visitor is magenta in both streams, but has a white badge only in the main one."""

    def plain(time_s):
        return painted(GROUND, box(50 + 90 * time_s, 150, 300)) if time_s > 3 else GROUND

    def badged(time_s):
        x = round(50 + 90 * time_s)
        return cv2.rectangle(plain(time_s), (x + 45, 280), (x + 65, 300), (255, 255, 255), -1) if time_s > 3 else GROUND

    _, events, _ = run(tmp_path, badged, 9, draw_sub=plain)
    picture = cv2.imread(str(tmp_path / "out" / events[-1]["picture"]))
    assert np.count_nonzero(picture.min(2) > 240) > 50


@pytest.mark.parametrize("masked", [False, True])
def test_movement_that_yields_nothing_or_is_masked_soon_stops_the_main_stream(tmp_path, masked):
    def tree(time_s):
        picture = GROUND.copy()
        picture[40:200, 600:840] = np.roll(GROUND[40:200, :240], round(14 * np.sin(5 * time_s)), 1)
        return picture

    mask = [[[0.6, 0], [0.9, 0], [0.9, 0.4], [0.6, 0.4]]] * masked
    assert run(tmp_path, tree, 24, 5, mask=mask)[2]["decoded_share"] < (0.15 if masked else 0.35)
