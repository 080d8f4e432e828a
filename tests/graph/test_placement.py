"""The decisions of placement. test_cluster_nodes.py has them carried out."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveate.actors.probe import Inventory, inventory
from foveate.errors import UsageError
from foveate.graph.layout import Load, Node, detector_slots, group_cameras, share_out, to_move
from foveate.graph.nodes import check_devices
from foveate.graph.placement import is_local
from foveate.settings.load import make_settings


def node(name, cores=4, **more):
    return Node(name, name, cores, frozenset({name}), **more)


def alike(numbers, pin=None):
    return {number: Load(1, pin) for number in numbers}


@given(st.lists(st.integers(1, 9), max_size=40), st.lists(st.integers(1, 64), min_size=1, max_size=5))
def test_no_node_carries_more_than_its_share_and_one_camera(rates, cores):
    nodes = [node(str(number), count) for number, count in enumerate(cores)]
    taken = share_out(dict(enumerate(map(Load, rates))), dict.fromkeys(nodes, 0))
    assert sorted(number for own in taken.values() for number in own) == list(range(len(rates)))
    for one, own in taken.items():
        assert sum(rates[n] for n in own) / one.cores <= (sum(rates) + len(nodes) * max(rates)) / sum(cores) + 1e-9


def test_a_pinned_camera_goes_to_its_node_or_waits_and_the_rest_avoid_it():
    head, barn, mast = node("head", 0), node("barn"), node("mast")
    loads = alike([0, 1]) | alike([2, 3], "barn") | alike([4], "head") | alike([5], "away")
    assert share_out(loads, dict.fromkeys([head, barn, mast], 0)) == {barn: [2, 3], head: [4], mast: [0, 1]}


@pytest.mark.parametrize(("cores", "groups", "threads"), [(1, 1, [1]), (2, 1, [1]), (16, 4, [8]), (128, 16, [8] * 8)])
def test_processes_follow_the_cores_and_not_the_cameras(cores, groups, threads):
    assert len(group_cameras(alike(range(200)), cores / 2)[0]) == groups
    assert [slot.threads for slot in detector_slots([node("one", cores)], on_gpus=False)] == threads


def test_each_gpu_gets_a_detector_and_no_cpu_does():
    nodes = [node("head"), node("a", gpus=2, device="tensorrt"), node("b", gpus=1, device="cuda")]
    places = [(slot.node.address, slot.device) for slot in detector_slots(nodes, on_gpus=True)]
    assert places == [("a", "tensorrt"), ("a", "tensorrt"), ("b", "cuda")]


def test_a_node_that_joins_takes_its_share_and_disturbs_no_more():
    groups = {
        node(f"old{n}"): [alike(range(10 * n, 10 * n + 5)), alike(range(10 * n + 5, 10 * n + 10))] for n in range(9)
    }
    assert len(to_move(groups | {node("new"): []}, {node("new")})) == 2


@pytest.mark.parametrize(("group", "cores"), [(alike([0]), 64), (alike([0, 1], "old"), 64), (alike([0, 1]), 1)])
def test_no_camera_is_interrupted_for_nothing(group, cores):
    assert to_move({node("old", 16): [group], node("new", cores): []}, {node("new", cores)}) == []


@pytest.mark.parametrize(
    ("source", "local"),
    [
        ("rtsp://gate.example/main", False),
        ("rtmp://relay.example/live", False),
        ("rtsp://127.0.0.1:8554/a", True),
        ("rtsp://LOCALHOST/a", True),
        ("rtmp://0.0.0.0/live", True),
        ("udp://0.0.0.0:5600", True),
        ("/dev/video0", True),
    ],
)
def test_a_source_that_names_this_machine_stays_on_it(source, local):
    assert is_local(make_settings({"a": source}).cameras["a"]) == local


PLAIN = Inventory("1", {})
BROKEN, UNCOUNTED = replace(PLAIN, fault="it needs libcudnn"), replace(PLAIN, device="cuda")


@pytest.mark.parametrize(
    ("device", "found", "named"),
    [
        ("auto", BROKEN, "The node barn: it needs libcudnn"),
        ("auto", UNCOUNTED, "The node barn has an NVIDIA GPU, but Ray has none free"),
        ("cuda", PLAIN, "--device cuda needs an NVIDIA GPU"),
    ],
)
def test_a_cluster_never_falls_back_to_its_cpus_in_silence(device, found, named):
    with pytest.raises(UsageError, match=named):
        check_devices(device, {node("head"): PLAIN, node("barn"): found})
    check_devices(device, {node("head"): found, node("barn", gpus=1, device="cuda"): UNCOUNTED})


def test_an_inventory_tells_a_video_without_its_telemetry_from_one_with_it(tmp_path):
    sources = [str(tmp_path / name) for name in ("a.mp4", "", "b.mp4")]
    (tmp_path / "a.mp4").write_bytes(b"1234")
    assert list(inventory("cpu", sources).files.values()) == [(1, 4), (1, 4), (0, 0)]
    (tmp_path / "A.SRT").write_bytes(b"56")
    assert list(inventory("cpu", sources).files.values()) == [(2, 6), (2, 6), (0, 0)]
