"""A live camera with two streams, over RTSP."""

import io
import time
from contextlib import ExitStack

import av
import numpy as np
import pytest

from foveate.frame import Need
from foveate.settings import Camera
from foveate.sources import live
from foveate.sources.feeds import Feeds
from tests.servers import MediaServer, publish, wait_for
from tests.sources.recordings import yard
from tests.sources.test_live import Watched
from tests.sources.test_twins import SIZE, film, left_edge, walker

LOOP_S = 6


def pacing(time_s):
    """He goes right, and starts again on the left, so his place tells the time."""
    return walker(2 + time_s % LOOP_S / 2)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder, other = tmp_path_factory.mktemp("pair"), yard(SIZE, seed=1)
    return {
        "main": film(folder / "main.mp4", pacing, LOOP_S, 20, g="20"),
        "sub": film(folder / "sub.mp4", pacing, LOOP_S, 10, (240, 180), lambda _: -0.5, g="5"),
        "other": film(folder / "other.mp4", lambda _: other, 1, 10, (320, 180), g="5"),
    }


@pytest.fixture
def camera(videos, tmp_path):
    """Starts a camera with this sub stream. Returns its source, its warnings and its two senders."""
    with ExitStack() as stack:

        def start(sub, **settings):
            server = stack.enter_context(MediaServer(tmp_path))
            senders = [stack.enter_context(publish(videos[name], server.url(name))) for name in ("main", sub)]
            for name in "main", sub:  # Without its main stream, a camera would begin with any sub stream.
                server.wait_until_published(name)
            source = stack.enter_context(Watched(server.url("main"), substream=server.url(sub), **settings))
            source._warn = (warnings := []).append
            return source, warnings, *senders

        yield start


def test_the_streams_are_put_in_step_and_the_main_one_is_decoded_only_on_demand(camera):
    source, warnings, *_ = camera("sub", alerts={"any": {"clip": True}})
    source.until(lambda: source.demand.alignment.measured)
    source.take(8)
    decoded, frames = source.tally.decoded, source.take(10)
    assert all(frame.size == SIZE and frame.shrunk == (240, 180) for frame in frames)
    assert source.tally.decoded == decoded and source.demand.alignment.offset_s < -0.2

    source.clips.ask("one", (frames[0].time_s, frames[-1].time_s))
    source.demand.need = Need.EVERY_FRAME
    source.until(lambda: source.frames[-1].periphery)
    sharp = source.take(10)
    assert np.median([abs(left_edge(frame) - left_edge(frame.coarse)) for frame in sharp if not frame.shrunk]) <= 5
    with av.open(io.BytesIO(source.finished_clips()["one"])) as container:
        last = list(container.decode(video=0))[-1].to_ndarray()[170:210]
    assert last.shape[1] == SIZE[0] and abs(np.argmax(last.mean(0) < 55) - left_edge(frames[-1])) <= 8
    assert np.diff([frame.time_s for frame in source.frames[5:]]) == pytest.approx(0.1, abs=0.002)
    assert (warnings, source.dropped, source.changes[-1]) == ([], 0, ("up", None))

    source.shed(1, 0.5)
    source.take(3)
    assert all(frame.shrunk or frame.fleeting for frame in source.take(4))


def test_either_stream_goes_on_without_the_other_and_says_what_is_lost(camera, monkeypatch):
    monkeypatch.setattr(live, "LOST_S", 0.3)
    source, warnings, main, sub = camera("sub")
    source.take(5)
    before = len(source.changes)
    for sender, shrunk, lost in (sub, None, "takes more CPU"), (main, (240, 180), "small objects are missed"):
        sender.stop()
        source.until(lambda: lost in (source.changes[-1][1] or ""))  # noqa: B023
        assert lost in warnings[-1] and [(one.size, one.shrunk) for one in source.take(3)] == [(SIZE, shrunk)] * 3
        sender.start()
        source.until(lambda: source.changes[-1] == ("up", None) and source.frames[-1].pairing)
        source.until(lambda: source.frames[-1].pairing and source.frames[-1].pairing.main_is_up)
    assert {state for state, _ in source.changes[before:]} == {"up"} and len(warnings) == 2
    times_s = np.array([(frame.time_s, frame.utc_s) for frame in source.frames])
    assert np.diff(times_s[:, 0]).min() > 0 and np.diff(times_s[:, 0]).max() < 1.5
    assert np.ptp(times_s[:, 0]) == pytest.approx(np.ptp(times_s[:, 1]), abs=1.5)

    main.stop()
    sub.stop()
    assert source.reason()
    time.sleep(0.3)
    source.until(lambda: True)
    assert source.changes[-1][0] == "down"


def test_a_sub_stream_of_another_scene_is_not_used(camera):
    source, warnings, *_ = camera("other")
    assert all(frame.size == SIZE and not frame.pairing for frame in source.take(10))
    assert len(warnings) == 1 and "shows another scene" in warnings[0]


def test_a_quiet_camera_gives_up_decoding_only_once_most_frames_are_lost(videos, tmp_path, monkeypatch):
    """Beside 40 quiet cameras that lost nothing, the busy ones were left with one frame a second."""
    empty = yard(SIZE, seed=1)
    videos = {"other": videos["other"], "still": film(tmp_path / "still.mp4", lambda _: empty, 1, 20, g="20")}
    with ExitStack() as stack:
        server = stack.enter_context(MediaServer(tmp_path))
        for name, video in videos.items():
            stack.enter_context(publish(video, server.url(name)))
        server.wait_until_published("still")
        feeds = Feeds({0: Camera(source=server.url("still"), substream=server.url("other"))}, 1, None, {})
        stack.callback(feeds.configure, {}, {})

        def dropped(ticks):
            return sum(time.sleep(0.05) or feeds.read(time.monotonic())[1].dropped.get(0, 0) for _ in range(ticks))

        wait_for(lambda: dropped(1) == 0 and feeds._live[0].quiet)
        began = time.monotonic()
        for tick in range(10):  # Dozens of quiet cameras may have ticks this far apart, and lose nothing.
            feeds.read(began + 0.8 * tick)
        assert not feeds._processing.shedding
        monkeypatch.setattr(feeds._processing, "share", lambda _: 0.7)
        assert dropped(30) == 0
        monkeypatch.setattr(feeds._processing, "share", lambda _: 0.2)
        wait_for(lambda: dropped(20) >= 4)


def test_a_sub_stream_whose_thread_is_at_work_is_not_taken_for_silent(camera, monkeypatch):
    """On a busy machine, main streams took over from healthy sub streams, and their decoding made it busier still."""
    source, *_ = camera("sub")
    source.until(lambda: source.demand.alignment.measured)
    source.take(8)
    frames, stalls = source._pair.frames, [2.5]

    def slow(*arguments):
        time.sleep(stalls.pop() if stalls else 0)
        return frames(*arguments)

    before = len(source.frames)
    monkeypatch.setattr(source._pair, "frames", slow)
    source.take(10)
    assert not stalls and all(frame.pairing for frame in source.frames[before:])


def test_cameras_start_a_few_at_a_time_by_priority_and_a_dead_one_holds_up_none(videos, tmp_path, monkeypatch):
    """When 64 started together on a slow machine, the reader was taken to hang, and most never gave a frame."""
    monkeypatch.setattr("foveate.sources.feeds.MOST_STARTING", 1)
    with MediaServer(tmp_path) as server, publish(videos["other"], server.url("other")):
        server.wait_until_published("other")
        paths = [("other", 1), ("absent", 2), ("other", 3)]
        cameras = {n: Camera(source=server.url(path), priority=priority) for n, (path, priority) in enumerate(paths)}
        feeds, changes = Feeds(cameras, 1, None, {}), []
        try:
            feeds.read(0.0)
            assert list(feeds._live) == [2]
            wait_for(lambda: changes.extend(feeds.read(time.monotonic())[1].changes) or len(changes) >= 3, 9)
        finally:
            feeds.configure({}, {})
    assert [change[:2] for change in changes] == [(2, "up"), (1, "down"), (0, "up")]
