import threading
import time
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.machine import cores
from foveate.settings import Camera
from foveate.sources import live, stream
from foveate.sources.decoding import Decoder
from foveate.sources.feeds import Feeds
from foveate.sources.shedding import LEAST_SHARE, Shedder
from foveate.sources.timing import Backlog
from tests.servers import MediaServer, ffmpeg, publish, wait_for


def settle(shedder, capacity, seconds, start_s=0):
    """Each camera's mean share over the second half, on a machine that has time for `capacity` whole cameras."""
    shares = []
    for tick in range(20 * seconds):
        shares.append([shedder.share(number) for number in range(3)])
        shedder.tick(start_s + tick / 20, late=sum(shares[-1]) > capacity)
    return np.mean(shares[len(shares) // 2 :], 0)


def test_low_priorities_give_way_first_and_all_come_back_when_there_is_room():
    shedder = Shedder({0: 4, 1: 1, 2: 1})
    high, low, other = settle(shedder, 2, 100)
    assert high == 1 and 0.35 < low == other < 0.5
    assert list(settle(shedder, 3, 100, 100)) == [1, 1, 1] and not shedder.shedding


@given(st.lists(st.floats(0.01, 100), min_size=3, max_size=3), st.floats(0, 4))
def test_no_camera_goes_blind_and_none_gets_less_than_one_of_lower_priority(priorities, capacity):
    shares = settle(Shedder(dict(enumerate(priorities))), capacity, 20)[np.argsort(priorities)]
    assert shares[0] >= LEAST_SHARE - 1e-9 and (np.diff(shares) >= 0).all()


def test_one_long_tick_is_no_overload():
    shedder = Shedder({0: 1})
    for time_s, late in (0, False), (6, True), (6.05, False), (6.1, False), (12, True), (12.05, False), (13, False):
        shedder.tick(time_s, late)
    assert not shedder.shedding


@pytest.mark.parametrize("group", [1, 10, 50])
def test_a_share_of_a_stream_is_decoded_and_only_from_key_frames_on(group):
    backlog = Backlog()
    backlog.share = 0.3
    skips = np.array([backlog.skips(0, 0.1, index % group == 0) for index in range(5000)])
    assert 1 - skips.mean() == pytest.approx(0.3, abs=0.02)
    assert (np.diff(skips.reshape(-1, group).astype(int)) >= 0).all()


@pytest.mark.parametrize(("share", "busy_s"), [(0.9, 0), (1, 0.044)])
def test_shedding_a_tenth_blinds_a_camera_with_rare_key_frames_for_only_a_moment(share, busy_s):
    backlog, skipped, skips = Backlog(), False, []
    backlog.share = share
    for index in range(2500):
        skips.append(skipped := backlog.skips(0 if skipped else busy_s, 0.04, index % 250 == 0))
    blind_s = [0.04 * len(list(run)) for skipping, run in groupby(skips) if skipping]
    assert 6 < sum(blind_s) < 11 and max(blind_s) < 2


def test_a_key_frame_that_is_overdue_is_not_waited_for():
    backlog = Backlog()
    backlog.share = 0.5
    skips = [backlog.skips(0, 0.1, index in (0, 20, 40)) for index in range(200)]
    assert any(skips[40:70]) and not any(skips[72:])


def test_no_more_cameras_decode_at_once_than_there_are_cores(tmp_path, monkeypatch):
    """With 64 busy threads a tick took over 5 s, so an overloaded reader was restarted for ever and gave no frame."""
    decoding, at_once = [], []

    def slow_decoder(codec, *turns):
        def decode(packet):
            decoding.append(packet)
            at_once.append(len(decoding))
            time.sleep(0.02)
            decoding.pop()
            return codec.decode(packet)

        return Decoder(SimpleNamespace(name="slow", decode=decode, has_b_frames=False), *turns)

    monkeypatch.setattr(stream, "Decoder", slow_decoder)
    clip = ffmpeg("-f", "lavfi", "-i", "testsrc2=160x120:r=10:d=2", "-g", 2, "-bf", 0, tmp_path / "a.mp4")
    with MediaServer(tmp_path) as server, publish(clip, server.url("a")):
        cameras, heard = dict.fromkeys(range(cores() + 6), Camera(source=server.url("a"))), set()
        feeds = Feeds(cameras, 1, None, {})
        wait_for(lambda: heard.update(feeds.read(time.monotonic())[0]) or heard == set(cameras))
        feeds.configure({}, {})
    assert max(at_once) <= cores()


def test_slow_decoding_is_shed_by_priority_and_reported(tmp_path, monkeypatch):
    """Both cameras share one decoder that has time for 14 pictures a second, of their 20."""
    convert, decoder = live.Converter(), threading.Lock()

    def slowly(*arguments, **fields):
        with decoder:
            time.sleep(1 / 14)
            return convert(*arguments, **fields)

    monkeypatch.setattr(live, "Converter", lambda: slowly)
    clip = ffmpeg("-f", "lavfi", "-i", "testsrc2=160x120:r=10:d=10", "-g", 5, "-bf", 0, tmp_path / "a.mp4")
    with MediaServer(tmp_path) as server, publish(clip, server.url("a")):
        cameras = {number: Camera(source=server.url("a"), priority=10**number) for number in (0, 1)}
        feeds, told = Feeds(cameras, 1, None, {}), []
        wait_for(lambda: told.extend(feeds.read(time.monotonic())[1].warnings) or told)
        news = [time.sleep(0.05) or feeds.read(time.monotonic())[1] for _ in range(120)]
        for source in feeds._live.values():
            source.close()
    assert len(told) == 1 and told[0].startswith("Decoding is overloaded") and not any(n.warnings for n in news)
    low, high = (sum(each.frames.get(number, 0) for each in news[40:]) for number in (0, 1))
    assert 0 < low < 0.6 * high
    assert sum(each.dropped.get(0, 0) for each in news) > 20
