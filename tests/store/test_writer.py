import shutil
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import av
import msgpack
import numpy as np
import pytest
import zmq

from foveate.frame import Frame
from foveate.report import Event, Report
from foveate.sinks.video import Recorder
from foveate.sources.clips import DRAFT
from foveate.store import drafts, folder, retention, room, writer
from foveate.store.results import Results
from tests.made import event, killed, lines, record, report
from tests.servers import WebReceiver, free_port, parts, wait_for

LIVE = {"gate": {"source": "rtsp://127.0.0.1/gate"}}


def frames_of(run):
    return [line["frame"] for path in parts(run, "frames.jsonl") for line in folder.read_lines(path)]


def size_of(run):
    return sum(path.stat().st_size for pattern in ("*.jsonl", "*.gz", "*.jpg") for path in run.rglob(pattern))


def fill(publisher, reports=300):
    for frame in range(reports):
        publisher.write(report([record(frame, objects=20)], [event(frame, "end")]))
        time.sleep(0.001)
    publisher.close()
    return publisher.folder


def with_clip(publisher, number):
    """Sends an alert and then its clip of 50 kB. Returns its uid."""
    alert = Event(event(number, "alert", rule="any").fields, clip_s=(0, number))
    publisher.write(report(events=[alert]))
    publisher.write(Report(clips={alert.fields["uid"]: bytes(50_000)}))
    return alert.fields["uid"]


@pytest.fixture
def stuck_disk(monkeypatch):
    freed, append = threading.Event(), folder.append
    monkeypatch.setattr(folder, "append", lambda *arguments: freed.wait() and append(*arguments))
    monkeypatch.setattr(writer, "WAITING_BYTES", 10_000)
    yield freed
    freed.set()


def test_a_live_run_rotates_and_compresses_and_by_default_deletes_nothing(publish, monkeypatch):
    monkeypatch.setattr(retention, "PERIOD_BYTES", 100_000)
    run = fill(publish(live=True))
    assert len(list(run.glob("archive/*/frames.jsonl*"))) > 5
    publish(live=True)  # What a stop left uncompressed is done after the restart.
    wait_for(lambda: not list(run.glob("archive/*/frames.jsonl")))
    assert frames_of(run) == list(range(300))
    assert all((run / line["picture"]).exists() for path in parts(run, "events.jsonl") for line in lines(path))


def test_a_run_of_files_keeps_one_log_whatever_the_limit(publish):
    publisher = publish(outputs={"keep_gb": 0.0001})
    assert "deletes nothing" in publisher.notices[0]
    assert len(lines(fill(publisher) / "frames.jsonl")) == 300


def test_a_size_limit_deletes_the_oldest_results(publish):
    run = fill(publish(live=True, outputs={"keep_gb": 0.0004}))
    kept = frames_of(run)
    assert 200_000 < size_of(run) < 410_000
    assert kept == list(range(kept[0], 300))
    assert sorted(int(find.find.key.split("/")[1]) for find in Results.of(run).finds()) == kept


def test_a_limit_covers_the_stopped_sites_that_had_one_and_never_one_that_is_going(publish, monkeypatch):
    """However long that one has been stalled."""
    monkeypatch.setattr(retention, "PERIOD_BYTES", 1)
    limit, sites = {"keep_days": 7}, {}
    for name, outputs in {"limited": limit, "unlimited": {}, "going": limit}.items():
        sites[name] = publisher = publish(live=True, cameras={name: LIVE["gate"]}, outputs=outputs)
        for frame in range(3):
            time.sleep(0.002)
            publisher.write(Report([record(frame, name)]))
        wait_for(lambda folder=publisher.folder: frames_of(folder) == [0, 1, 2])
    for name in "limited", "unlimited":
        sites[name].close()
    later = time.time() + 8 * 86400
    monkeypatch.setattr(retention, "time", SimpleNamespace(time=lambda: later, monotonic=time.monotonic))
    monkeypatch.setattr(sites["going"]._housekeeper, "_prune", lambda: None)
    publish(live=True, outputs=limit).close()
    assert [frames_of(publisher.folder) for publisher in sites.values()] == [[2], [0, 1, 2], [0, 1, 2]]


def test_each_rotated_video_and_a_restarted_recorders_play_alone(publish, monkeypatch):
    monkeypatch.setattr(retention, "PERIOD_BYTES", 1000)
    publisher, picture = publish(live=True), np.zeros((64, 64, 3), np.uint8)
    for start in (0, 50):
        recorder = Recorder()
        for frame in range(start, start + 50):
            data = recorder.add(Frame.from_rgb(picture, time_s=frame / 10), record(frame))
            publisher.write(Report(video={"gate": data}))
        publisher.write(Report(video={"gate": recorder.close()}))
    publisher.close()
    counts = []
    for path in publisher.folder.rglob("*.mp4"):
        with av.open(path) as container:
            counts.append(sum(1 for _ in container.decode(video=0)))
    assert len(counts) > 2
    assert sum(counts) == 100


def test_a_stuck_disk_costs_a_live_run_records_but_no_time_and_no_events(publish, stuck_disk):
    publisher = publish(live=True)
    for frame in range(50):
        publisher.write(report([record(frame, objects=10)], [event(frame, pictures=False)]))
    assert "too slow" in publisher.problems()[0]
    stuck_disk.set()
    publisher.close()
    assert 0 < len(frames_of(publisher.folder)) < 50
    assert len(lines(publisher.folder / "events.jsonl")) == 50
    assert publisher.failures()


def test_a_stuck_disk_holds_up_a_run_of_files_which_loses_nothing(publish, stuck_disk):
    publisher = publish()
    writer = threading.Thread(target=fill, args=(publisher, 50))
    writer.start()
    writer.join(0.4)
    assert writer.is_alive()
    stuck_disk.set()
    writer.join()
    assert frames_of(publisher.folder) == list(range(50))
    assert not publisher.failures()


def test_a_full_disk_is_reported_while_publishing_goes_on(publish, small_disk, monkeypatch):
    monkeypatch.setattr(writer, "CHECKPOINT_S", 0.1)
    monkeypatch.setattr(room.Room, "check", lambda *_: None)  # as when another program takes the rest at once
    address = f"tcp://127.0.0.1:{free_port()}"
    with WebReceiver() as receiver:
        publisher = publish(live=True, out=small_disk / "run", outputs={"zmq": address, "webhook": receiver.url})
        with suppress(OSError):
            (small_disk / "other").write_bytes(bytes(5_000_000))
        for frame in range(100):
            publisher.write(
                report([record(frame, objects=20)], [event(frame, "alert" if frame == 99 else "start", rule="r")])
            )
        assert "Can't store results" in wait_for(publisher.problems)[0]
        wait_for(lambda: receiver.posts)
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.connect(address)
        subscriber.subscribe("")
        wait_for(lambda: publisher.write(report([record(100, objects=50)])) or subscriber.poll(0))
        assert msgpack.unpackb(subscriber.recv_multipart()[1])["frame"] == 100
    time.sleep(0.3)
    assert not publisher.problems()
    (small_disk / "other").unlink()
    publisher.write(report([record(101)]))
    assert "stored again" in wait_for(publisher.problems)[0]
    publisher.close()
    assert frames_of(publisher.folder)[-1] == 101
    assert [line["id"] for line in lines(publisher.folder / "events.jsonl")] == list(range(100))
    assert publisher.failures()


def test_a_live_run_stops_its_records_and_clips_before_the_disk_is_full_and_keeps_its_events(
    publish, small_disk, monkeypatch
):
    monkeypatch.setattr(room, "RESERVE_SHARE", 0.6)
    publisher = publish(live=True, out=small_disk / "run", cameras=LIVE)
    (small_disk / "other").write_bytes(bytes(shutil.disk_usage(small_disk).free - 2_700_000))
    for frame in range(200):
        publisher.write(report([record(frame, objects=20)], [event(frame, pictures=False)]))
    with_clip(publisher, 200)
    wait_for(lambda: len(lines(publisher.folder / "events.jsonl")) == 201)
    time.sleep(0.2)
    (problem,) = publisher.problems()
    assert "nearly full" in problem
    kept = frames_of(publisher.folder)
    assert kept == list(range(len(kept))) and 10 < len(kept) < 100
    assert shutil.disk_usage(small_disk).free > 1_260_000
    (small_disk / "other").unlink()
    publisher.write(report([record(300)]))
    publisher.close()
    assert "stored again" in publisher.problems()[0]
    assert frames_of(publisher.folder) == [*kept, 300]
    assert not list(publisher.folder.rglob("*.mp4"))


@pytest.mark.parametrize("ending", ["kill", "stop", "dead reader"])
def test_a_clip_that_never_comes_keeps_its_beginning_and_no_page_offers_one_that_has_none(publish, monkeypatch, ending):
    monkeypatch.setattr(writer, "CHECKPOINT_S", 0.05)
    publisher = publish(live=True, cameras=LIVE)
    alerts = [Event(event(1, "alert", rule="any").fields, clip_s=(0, 9)) for _ in range(3)]
    whole, begun, _ = (alert.fields["uid"] for alert in alerts)
    publisher.write(report(events=[event(1), *alerts]))
    publisher.write(Report(clips={whole + DRAFT: b"begun", begun + DRAFT: b"begun"}))
    publisher.write(Report(clips={whole: b"whole"}))
    clips = wait_for(lambda: list(publisher.folder.glob("clips/*/gate/*.mp4")))
    assert [clip.read_bytes() for clip in clips] == [b"whole"]
    if ending == "dead reader":
        monkeypatch.setattr(writer, "OVERDUE_S", 0)
        wait_for(lambda: len(list(publisher.folder.glob("clips/*/gate/*.mp4"))) == 2)
    killed(publisher) if ending == "kill" else publisher.close()
    (find,) = Results.of(publisher.folder).shown()["finds"]
    assert [(publisher.folder / clip).read_bytes() for clip in find["clips"]] == [b"whole", b"begun"]
    assert not (publisher.folder / drafts.DRAFTS).exists()


def test_a_limit_covers_clips(publish):
    publisher = publish(live=True, outputs={"keep_gb": 0.0004}, cameras=LIVE)
    alerts = [time.sleep(0.002) or with_clip(publisher, number) for number in range(30)]
    publisher.close()
    clips = list(publisher.folder.rglob("*.mp4"))
    assert 200_000 < sum(path.stat().st_size for path in clips) <= 400_000
    assert any(alerts[-1] in path.name for path in clips)
