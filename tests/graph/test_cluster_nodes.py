"""A real cluster of two machines. tests/deploy/rehearse.py goes further, from `ray up` on."""

import json
import secrets
import shutil
import time

import pytest

from foveate.detection.devices import gpu_count
from tests.deploy.machines import Cameras, Network, await_records, records
from tests.graph.ray_run import COMMAND_WITHOUT_RAY
from tests.servers import ffmpeg, wait_for


@pytest.fixture(scope="module")
def network(data):
    if gpu_count():
        pytest.skip("both machines would claim this one's GPU")
    with Network("head", "barn") as network:
        head, barn = network.machines
        start = "ray", "start", "--num-cpus=2", "--object-store-memory=300000000", "--disable-usage-stats"
        barn_has = "--labels=foveate=North", "--num-gpus=1"  # as if of another maker: `auto` must pass it over
        token = secrets.token_hex(16)
        for machine in network.machines:
            machine.enter.append(f"RAY_AUTH_TOKEN={token}")
        head.run(*start, f"--node-ip-address={head.address}", "--head", "--include-dashboard=false")
        barn.run(*start, f"--node-ip-address={barn.address}", f"--address={head.address}:6379", *barn_has)
        shutil.copy(data / "models" / "yolox_nano.onnx", head.disk)  # only the head has it
        for name, start_s in ("a", 0), ("b", 5):
            cut = "-ss", start_s, "-i", data / "scenes" / "plaza" / "video.mp4", "-t", 2
            ffmpeg(*cut, "-preset", "ultrafast", "-g", 5, network.folder / f"{name}.mp4")
        yield network


def command(network, name, cameras, **settings):
    config = {"model": str(network.home / "yolox_nano.onnx"), "classes": "person", "out": name, "cameras": cameras}
    (network.folder / f"{name}.yaml").write_text(json.dumps(config | settings))
    return "foveate", "run", f"{name}.yaml"


def test_files_give_the_records_of_one_machine_and_the_model_travels(network):
    head, barn = network.machines
    cameras = {"a": "a.mp4", "b": {"source": "b.mp4", "node": "north"}}
    alone = head.start(*COMMAND_WITHOUT_RAY, *command(network, "alone", cameras, budget=4)[1:])
    head.run(*command(network, "spread", cameras, address="auto", budget=4))
    assert alone.wait(120) == 0
    spread, one = (records(network.folder / name) for name in ("spread", "alone"))
    assert spread == one
    assert {record["camera"] for record in spread if record["objects"]} == {"a", "b"}
    assert all(list(node.disk.glob(".cache/foveate/models/*/yolox_nano.onnx")) for node in network.machines)
    frames_of_b = sum(record["camera"] == "b" for record in spread)
    assert barn.sent_bytes() < 0.5 * frames_of_b * 1.5 * 768 * 576  # no frame leaves its node


def test_what_a_node_lacks_is_refused_in_one_line(network):
    head, barn = network.machines
    shutil.copy(network.folder / "a.mp4", head.disk)
    for settings, message in (
        ({"cameras": {"a": "h/a.mp4"}}, f" can't see {network.home / 'a.mp4'}: mount it"),
        ({"cameras": {"a": "a.mp4"}, "device": "cuda"}, ": --device cuda needs an NVIDIA GPU"),
    ):
        printed = head.run(*command(network, "refused", address="auto", **settings), status=2)
        _starting, refusal = printed.splitlines()
        assert refusal.startswith(f"foveate: The node {barn.address}{message}")


def test_cameras_leave_a_node_that_falls_silent_and_return_with_it(network):
    head, barn = network.machines
    server, out = Cameras(head, network.folder, network.folder / "a.mp4"), network.folder / "live"
    cameras = {name: {"source": server.url, "fps": 2} for name in "ab"}
    with (said := network.folder / "said.txt").open("w") as log:
        head.start(*command(network, "live", cameras, address="auto", budget=4), log=log)
    await_records(out, "ab", 120)
    assert server.sessions_of(barn) and server.sessions_of(head)

    barn.cable(plugged=False)
    await_records(out, "ab", 30, since=time.time() + 0.5)
    sessions = server.sessions_of(barn)
    barn.cable(plugged=True)
    wait_for(lambda: server.sessions_of(barn) > sessions, 90)
    await_records(out, "ab", 60)

    assert f"The node {barn.address} was lost" in said.read_text()
    for name in cameras:
        own = [record for record in records(out) if record["camera"] == name]
        for key in "frame", "time":
            assert [record[key] for record in own] == sorted({record[key] for record in own})
