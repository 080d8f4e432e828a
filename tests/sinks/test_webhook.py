import hmac
import json
import threading
import time
from base64 import b64encode

import av
import pytest

from foveate.report import Event, Report
from foveate.sinks import courier, webhook
from tests.made import event, fetch, jpeg, killed, lines, record, report
from tests.servers import WebReceiver, ffmpeg, free_port, wait_for


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setattr(courier, "FIRST_RETRY_S", 0.01)
    monkeypatch.setattr(courier, "LONGEST_RETRY_S", 0.05)
    with WebReceiver() as receiver:
        yield receiver


def alert(number, clip_s=None, **more):
    made = event(number, "alert", rule='<b>"night"', **more)
    return Event(made.fields, made.pictures, clip_s)


def ids(receiver):
    return [post.alert["id"] for post in receiver.posts]


def test_only_alerts_are_posted_with_the_login_and_a_signature(publish, receiver):
    url = receiver.url.replace("//", "//me:p#w@") + "hook/tür?k=1"
    publisher = publish(outputs={"webhook": url, "webhook_secret": "sesame"})
    publisher.write(report(events=[event(1), alert(1)]))
    publisher.close()
    (post,) = receiver.posts
    assert post.alert == lines(publisher.folder / "events.jsonl")[1]
    assert (post.path, post.headers["Authorization"]) == (
        "/hook/t%C3%BCr?k=1",
        f"Basic {b64encode(b'me:p#w').decode()}",
    )
    assert post.headers["X-Foveate-Signature"] == "sha256=" + hmac.new(b"sesame", post.body, "sha256").hexdigest()
    assert not publisher.failures()


def test_alerts_wait_in_order_for_a_receiver_that_is_down(publish, receiver):
    port = free_port()
    publisher = publish(live=True, outputs={"webhook": f"http://127.0.0.1:{port}/"})
    publisher.write(report(events=[alert(number) for number in range(5)]))
    assert "Can't reach" in wait_for(publisher.problems)[0]
    with WebReceiver(port) as late:
        wait_for(lambda: len(late.posts) == 5)
    assert ids(late) == list(range(5))


def test_an_alert_that_the_receiver_fails_on_is_tried_again_and_holds_up_no_other(publish, receiver):
    receiver.status = lambda alert: 500 if alert["id"] == 1 and 2 not in ids(receiver) else 204
    publisher = publish(live=True, outputs={"webhook": receiver.url})
    publisher.write(report(events=[alert(1), alert(2)]))
    wait_for(lambda: len(receiver.posts) == 5)
    publisher.close()
    assert ids(receiver) == [1, 1, 1, 2, 1]
    assert not publisher.failures()


@pytest.mark.parametrize("stop", [killed, lambda publisher: publisher.close()])
def test_an_alert_that_was_not_delivered_is_delivered_once_after_the_restart(publish, receiver, stop):
    receiver.status, site = lambda alert: 200 if alert["id"] == 2 else 503, {"outputs": {"webhook": receiver.url}}
    publisher = publish(live=True, **site)
    publisher.write(report(events=[alert(1), alert(2)]))
    wait_for(lambda: ids(receiver).count(1) > 4)
    publisher.write(report(events=[alert(3)]))
    stop(publisher)
    receiver.status, before = lambda _: 200, len(receiver.posts)
    for _ in range(2):
        (publisher := publish(live=True, **site)).close()
        assert ids(receiver)[before:] == [1, 3] and not publisher.failures()


def test_after_a_restart_an_alert_is_sent_only_within_its_hour_and_only_to_an_output_that_was_owed_it(
    publish, receiver, monkeypatch
):
    down = {"webhook": f"http://127.0.0.1:{free_port()}/"}
    for outputs, words in ({}, None), (down, "within an hour are dropped"):
        publisher = publish(live=True, outputs=outputs)
        publisher.write(report(events=[alert(1)]))
        publisher.close()
        monkeypatch.setattr(courier, "LATE_S", 0 if words else 3600)
        (publisher := publish(live=True, outputs={"webhook": receiver.url})).close()
        assert not receiver.posts and [words in failure for failure in publisher.failures()] == [True] * bool(words)


def test_a_stalled_receiver_stalls_nothing_and_the_loss_is_told(publish, receiver, monkeypatch):
    monkeypatch.setattr(courier, "CLOSE_S", 0.1)
    receiver.answering.clear()
    publisher, began = publish(live=True, outputs={"webhook": receiver.url}), time.monotonic()
    for number in range(30):
        publisher.write(report([record(number)], [alert(number)]))
    publisher.close()
    assert time.monotonic() - began < webhook.TIMEOUT_S / 2
    assert "30 alerts have not reached" in publisher.failures()[0]
    assert len(lines(publisher.folder / "events.jsonl")) == 30


@pytest.mark.parametrize("status", [302, 401, 503])
def test_no_message_or_file_shows_the_secret(publish, receiver, status):
    receiver.status = lambda _: status
    url = receiver.url.replace("//", "//me:hunter2@") + "hunter2?key=hunter2"
    publisher = publish(outputs={"webhook": url, "webhook_secret": "hunter2"})
    publisher.write(report(events=[alert(1)]))
    assert str(status) in wait_for(publisher.problems)[0]
    summary = publisher.close()
    assert publisher.failures()
    assert (len(receiver.posts) == 1) is (status != 503)
    assert "hunter2" not in json.dumps([summary, publisher.problems(), publisher.failures()])
    assert not any(b"hunter2" in path.read_bytes() for path in publisher.folder.rglob("*.*"))


def test_an_alerts_links_open_its_own_files_and_nothing_else_even_after_a_restart(publish, receiver):
    site = {"live": True, "cameras": {"gate": {"source": "rtsp://127.0.0.1/gate"}}, "token": "sesame"}
    site |= {"serve": str(free_port()), "outputs": {"webhook": receiver.url}}
    publisher = publish(**site)
    publisher.write(report(events=[alert(1, clip_s=(0, 2))]))
    sent = wait_for(lambda: receiver.posts)[0].alert
    threading.Timer(0.3, publisher.write, [Report(clips={sent["uid"]: b"0123456789"})]).start()
    assert fetch(sent["clip_url"]) == (200, b"0123456789")  # It waits for the clip's end.
    assert fetch(sent["clip_url"], Range="bytes=2-4", Sec_Fetch_Site="cross-site") == (206, b"234")
    bare, key = sent["picture_url"].split("?")
    origin = bare.removesuffix(sent["picture"])
    assert "sesame" not in json.dumps(sent)
    assert [fetch(url)[0] for url in (bare, f"{origin}?{key}", f"{origin}{sent['view']}?{key}")] == [401] * 3
    assert fetch(bare, Authorization="Bearer sesame") == (200, jpeg())
    for path in "pictures/%2e%2e/summary.json", "clips/none.mp4":
        assert fetch(origin + path, Authorization="Bearer sesame")[0] == 404
    publisher.close()
    publish(**site)
    assert fetch(sent["picture_url"]) == (200, jpeg())


def test_an_alert_in_a_folder_of_files_keeps_a_clip_of_its_own_file(publish, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=64x64:r=10:d=6", "-g", 10, "-bf", 0, tmp_path / "b.mp4")
    publisher = publish(cameras={"gate": {"source": str(tmp_path)}})
    publisher.write(report([record(1000) | {"origin": "b.mp4"}], [alert(103, (102, 103.95), origin="b.mp4")]))
    publisher.close()
    with av.open(publisher.folder / lines(publisher.folder / "events.jsonl")[0]["clip"]) as clip:
        assert sum(1 for _ in clip.decode(video=0)) == 20
