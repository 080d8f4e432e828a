import copy
import json
import socket

import pytest

from foveate.errors import UsageError
from foveate.sinks.zeromq import ZmqSink
from foveate.store.folder import read_lines
from tests.made import event, jpeg, lines, record, report, searched
from tests.servers import free_port, wait_for


def test_the_folder_holds_every_record_and_the_totals(publish):
    publisher = publish()
    for frame in range(3):
        publisher.write(report([record(frame)], frames=frame + 1, dropped=2, found={"person": 4}))
    summary = publisher.close()
    assert lines(publisher.folder / "frames.jsonl") == [record(frame) for frame in range(3)]
    stored = json.loads((publisher.folder / "summary.json").read_text())
    for totals in (summary, stored):
        assert (totals["frames"], totals["dropped"], totals["found"]) == (3, 2, {"person": 4})
        assert (totals["version"], totals["finished"], totals["cameras"]["gate"]["source"]) == (2, True, "gate.mp4")
    assert not publisher.failures()


def test_an_end_without_pictures_keeps_those_of_its_start(publish):
    publisher = publish()
    publisher.write(report(events=[event(1), event(2), event(1, "end", pictures=False), event(2, "end")]))
    publisher.close()
    start_1, start_2, end_1, end_2 = lines(publisher.folder / "events.jsonl")
    assert (end_1["picture"], end_1["view"]) == (start_1["picture"], start_1["view"])
    assert end_2["picture"] != start_2["picture"]
    assert (publisher.folder / end_2["view"]).read_bytes() == jpeg(96)


def test_a_caller_and_the_outputs_never_see_each_others_changes(publish):
    publisher, sent = publish(), report([record()], [event(1)])
    before = copy.deepcopy(sent)
    publisher.write(sent)
    assert sent == before
    sent.records[0]["objects"].clear()
    publisher.close()
    assert lines(publisher.folder / "frames.jsonl") == before.records


def test_runs_in_the_same_second_never_share_a_folder(publish, tmp_path):
    folders = [publish().folder for _ in range(3)]
    assert folders[0] == tmp_path / "run"
    assert len(set(folders)) == 3
    assert {folder.parent for folder in folders[1:]} == {tmp_path / "run"}


def test_the_default_folder_is_dated_and_under_runs(publish, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert publish(out=None).folder.resolve().parent == tmp_path / "runs"


@pytest.mark.parametrize("inside", ["", "deeper"])
def test_a_file_in_the_folders_place_is_a_usage_error_that_frees_the_ports(publish, tmp_path, inside):
    (tmp_path / "file").write_text("mine")
    port = free_port()
    with pytest.raises(UsageError, match="--out"):
        publish(out=tmp_path / "file" / inside, outputs={"zmq": f"tcp://127.0.0.1:{port}"})
    socket.create_server(("127.0.0.1", port)).close()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"serve": "PORT"}, "in use"),
        ({"serve": "eighty"}, "give a port"),
        ({"serve": "70000"}, "give a port"),
        ({"outputs": {"zmq": "tcp://127.0.0.1:PORT"}}, "in use"),
        ({"outputs": {"zmq": "5556"}}, "tcp://"),
        ({"outputs": {"mqtt": "http://me:secret@127.0.0.1"}}, "mqtt://HOST"),
        ({"outputs": {"mqtt": "mqtt://me:secret@127.0.0.1:port"}}, "mqtt://HOST"),
        ({"outputs": {"mqtt": "mqtt://127.0.0.1:PORT", "mqtt_password": "secret"}}, "mqtt_user"),
        ({"outputs": {"mqtt": "mqtt://127.0.0.1:PORT", "mqtt_ca": "ca.pem"}}, "mqtts://"),
        ({"outputs": {"mqtt": "mqtts://127.0.0.1:PORT", "mqtt_ca": "nowhere.pem"}}, "nowhere.pem"),
    ],
)
def test_a_bad_address_is_a_usage_error_that_leaves_no_run(publish, tmp_path, settings, words):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UsageError, match=words) as raised:
        publish(**json.loads(json.dumps(settings).replace("PORT", str(taken.getsockname()[1]))))
    assert "secret" not in str(raised.value)
    assert not (tmp_path / "run").exists()


def test_a_run_that_never_closes_still_has_its_summary_and_whole_lines(publish):
    publisher = publish()
    publisher.write(report([record()], frames=1))
    path = publisher.folder / "summary.json"
    wait_for(lambda: path.exists() and json.loads(path.read_text())["frames"] == 1)
    assert json.loads(path.read_text())["finished"] is False
    with (publisher.folder / "frames.jsonl").open("a") as file:
        file.write('{"camera": "ga')
    assert list(read_lines(publisher.folder / "frames.jsonl")) == [record()]


def test_a_sink_that_raises_is_told_once_and_stops_nothing_else(publish, monkeypatch):
    monkeypatch.setattr(ZmqSink, "write", lambda *_: 1 / 0)
    publisher = publish(outputs={"zmq": f"tcp://127.0.0.1:{free_port()}"})
    for frame in range(2):
        publisher.write(report([record(frame)]))
    (problem,) = publisher.problems()
    assert "outputs.zmq" in problem
    assert publisher.close()["warnings"] == [problem]
    assert publisher.failures()
    assert len(lines(publisher.folder / "frames.jsonl")) == 2


def test_finds_with_a_place_go_out_as_cursor_on_target_and_into_the_exports(publish):
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(10)
        publisher = searched(publish(outputs={"cot": f"udp://127.0.0.1:{listener.getsockname()[1]}"}))
        assert b'lat="47.002' in listener.recv(9999)
    publisher.close()
    assert len(json.loads((publisher.folder / "finds.geojson").read_bytes())["features"]) == 3
