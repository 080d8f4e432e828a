import pytest
from PIL import Image

from foveate import machine
from foveate.cli.console import Console, summary_lines
from foveate.errors import UsageError
from foveate.graph import cluster
from foveate.pipeline.plan import make_plan
from foveate.pipeline.session import Session
from foveate.settings.load import make_settings
from foveate.store.unexamined import unexamined
from tests.servers import free_port


@pytest.fixture
def plan(data):
    return lambda sources, **more: make_plan(make_settings(sources, model=data / "models/yolox_nano.onnx", **more))


def test_the_object_store_has_room_for_a_folders_largest_picture(plan, tmp_path):
    Image.new("L", (64, 64)).save(tmp_path / "1.jpg")
    Image.new("L", (8000, 6000)).save(tmp_path / "2.jpg")
    assert plan(tmp_path).store_bytes == plan(tmp_path / "2.jpg").store_bytes > 2 * plan(tmp_path / "1.jpg").store_bytes


def test_the_outputs_get_each_class_as_the_model_spells_it(plan):
    made = plan("rtsp://gate.example/main", classes="PERSON, Traffic_Light")
    assert made.settings.cameras["gate.example"].classes == ["person", "traffic light"]


@pytest.mark.parametrize(
    ("files", "most"),
    [
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({"cpu.max": "1000000000 100000\n"}, None),
    ],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, files, most):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    seen = machine.cores()
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert machine.cores() == (most or seen)


def test_a_containers_limit_is_its_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    (tmp_path / "memory.max").write_text("max\n")
    assert machine.memory_bytes() > 1 << 29
    (tmp_path / "memory.max").write_text(f"{1 << 29}\n")
    assert machine.memory_bytes() == 1 << 29


@pytest.mark.parametrize(("budget", "calls", "blamed"), [(10, 590, True), (10, 60, False), (None, 60, False)])
def test_the_summary_blames_the_budget_only_if_it_was_spent(budget, calls, blamed):
    cameras = {
        "gate": {"missed_share": 0.2, "missed_causes": {"budget": 0.2}, "longest_unexamined_s": 60, "time_s": 60}
    }
    cameras["gate"] |= {"source_frames": 600, "decoded_frames": 600}
    totals = {"found": {}, "dropped": 0, "frames": 600, "seconds": 60, "slicing_calls": 0, "provider": ""}
    summary = totals | {"cameras": cameras, "budget": budget, "detector_calls": calls}
    (missed,), (late, _) = unexamined(summary, mapped=False).warnings, summary_lines(summary, {"gate": 9})
    assert ("budget" in missed, "budget" in late) == (blamed, blamed)


@pytest.mark.parametrize("overloaded", [False, True])
def test_an_overloaded_run_does_not_boast_of_saved_calls(overloaded):
    cameras = {"gate": {"longest_unexamined_s": 0, "time_s": 60, "source_frames": 600, "decoded_frames": 600}}
    totals = {"found": {}, "dropped": 200, "frames": 400, "seconds": 60, "slicing_calls": 4000, "provider": "CPU"}
    summary = totals | {"cameras": cameras, "budget": None, "detector_calls": 100, "overloaded": overloaded}
    last = summary_lines(summary, {"gate": 9})[-1]
    assert ("40× as many" in last, "33% of the frames were dropped" in last) == (not overloaded, overloaded)


def test_a_cluster_that_is_not_there_is_refused_before_ray_tries_for_minutes(monkeypatch):
    monkeypatch.setattr("ray.init", lambda **_: pytest.fail("Ray was asked"))
    with pytest.raises(UsageError, match="refused"):
        cluster.join(f"127.0.0.1:{free_port()}")


def test_a_run_that_made_no_call_does_not_claim_to_have_found_nothing():
    cameras = {"photo": {"missed_share": 1, "longest_unexamined_s": 0, "time_s": 0}}
    totals = {"found": {}, "dropped": 0, "frames": 1, "slicing_calls": 4, "budget": 0.5, "detector_calls": 0}
    assert "paid for no call" in summary_lines(totals | {"cameras": cameras}, {"photo": 30})[-1]


def test_without_a_terminal_a_line_says_that_the_run_is_starting(tmp_path, plan, capsys):
    Image.new("RGB", (64, 64)).save(photo := tmp_path / "a.jpg")
    session = Session(plan(photo, out=tmp_path / "run"))
    with Console(session):
        assert capsys.readouterr().err.startswith("Starting")
    session.publisher.close()
