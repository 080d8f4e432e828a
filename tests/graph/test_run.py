"""The main job, as users run it: files through the real graph."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import av
import psutil
import pytest

import foveate
from foveate.errors import UsageError
from tests.graph.traced import run_on_loopback
from tests.servers import ffmpeg, program, unended

COMMAND = sys.executable, "-m", "foveate"
ROOT = Path(__file__).parents[2]


def command(*arguments, before=(), cwd=None):
    return subprocess.run([*before, *COMMAND, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def yardstick(data, scene, out):
    score = [sys.executable, data.parent / "yardstick/score.py", data / "scenes" / scene, out / "frames.jsonl"]
    return json.loads(subprocess.run(score, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def nano(data):
    return data / "models/yolox_nano.onnx"


@pytest.fixture(scope="module")
def site(data, nano, tmp_path_factory):
    out = tmp_path_factory.mktemp("site")
    cameras = [f"{folder.name}={folder / 'video.mp4'}" for folder in sorted((data / "scenes/site").iterdir())]
    return out, command("run", *cameras, "--model", nano, "--budget", 10, "--out", out)


def test_eight_cameras_share_one_budget_and_find_what_slicing_finds(data, site):
    out, done = site
    summary = json.loads((out / "summary.json").read_bytes())
    assert done.returncode == 0, done.stderr
    assert yardstick(data, "site", out)["ap50"] >= 0.78
    assert (summary["frames"], summary["dropped"]) == (2400, 0)
    assert summary["detector_calls"] <= 10 * (29.9 + 1)
    assert summary["cameras"]["cam1"]["calls"] > 3 * summary["cameras"]["cam8"]["calls"]
    assert not unended(lines(out / "events.jsonl"))


def test_the_closing_summary_gives_the_finds_the_saving_and_the_folder(site):
    out, done = site
    assert "person" in done.stdout and "Slicing every frame takes 16,800" in done.stdout and str(out) in done.stdout


def test_python_on_every_core_gives_the_records_of_the_command_on_one_which_stays_on_loopback(data, nano, tmp_path):
    cameras = {name: data / "scenes" / name / "video.mp4" for name in ("plaza", "station", "drone")}
    cameras["photos"] = data / "stills"
    one_core = program("taskset"), "-c", psutil.Process().cpu_affinity()[0]
    flags = "--model", nano, "--budget", 12, "--duration", 2.5, "--out", "one"
    words = *one_core, *COMMAND, "run", *(f"{name}={path}" for name, path in cameras.items()), *flags
    _, folder = run_on_loopback(words, tmp_path, "connect,bind,sendto")

    records = list(foveate.run(cameras, model=nano, budget=12, duration=2.5, out=tmp_path / "all"))
    assert Counter(record["camera"] for record in records) == {"plaza": 25, "station": 63, "drone": 25, "photos": 3}
    assert sum(len(record["objects"]) for record in records) > 500

    def in_order(records):
        return sorted(records, key=lambda record: (record["camera"], record["frame"]))

    assert in_order(records) == in_order(lines(folder / "one/frames.jsonl"))


def test_every_odd_video_runs_and_a_broken_one_keeps_its_records_and_harms_no_other(data, nano, tmp_path):
    whole = ffmpeg(
        "-i", data / "scenes/plaza/video.mp4", "-t", 4, "-c", "copy", "-movflags", "faststart", tmp_path / "w.mp4"
    )
    (tmp_path / "broken.mp4").write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    odd = sorted((data / "odd-videos").iterdir())
    flags = "--model", nano, "--budget", 5, "--duration", 4, "--video", "--out", tmp_path / "run"
    done = command("run", *odd, tmp_path / "broken.mp4", *flags)
    assert done.returncode == 1 and "Failed: broken" in done.stdout and "Traceback" not in done.stderr
    cameras = json.loads((tmp_path / "run/summary.json").read_bytes())["cameras"]
    assert {name: camera["state"] for name, camera in cameras.items()} == {"broken": "failed"} | {
        path.stem: "done" for path in odd
    }
    recorded = Counter(record["camera"] for record in lines(tmp_path / "run/frames.jsonl"))
    assert 10 < recorded["broken"] < 40
    for name in cameras:
        with av.open(tmp_path / f"run/video/{name}.mp4") as video:
            assert sum(1 for _ in video.decode(video=0)) == recorded[name] > 0


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["missing.mp4"], "no such file"),
        (["empty.mp4"], "empty"),
        (["text.mp4"], "text.mp4"),
        (["a=good.mp4", "a=good.mp4"], "'a'"),
        (["good.mp4", "--classes", "persn"], "Did you mean 'person'"),
        (["good.mp4", "--policy", "atend"], "Did you mean 'attend'"),
        (["good.mp4", "--budget", "0"], "budget"),
        (["typo.yaml"], "line 2"),
    ],
)
def test_bad_input_is_one_line_and_status_2_before_ray_is_imported(data, nano, tmp_path, arguments, said):
    shutil.copy(data / "odd-videos/h265_video.mp4", tmp_path / "good.mp4")
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "typo.yaml").write_text("cameras: {a: good.mp4}\nbugdet: 3\n")
    without_ray = "import sys; sys.modules['ray'] = None; from foveate.cli.main import main; main()"
    run = [sys.executable, "-c", without_ray, "run", *arguments, "--model", nano]
    done = subprocess.run(run, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and said in done.stderr and len(done.stderr.splitlines()) == 1
    assert not (tmp_path / "runs").exists()


def test_python_callers_hear_of_bad_input_at_the_call_and_not_in_the_loop():
    with pytest.raises(UsageError, match="no such file"):
        foveate.run("missing.mp4")


ZERO_COPY = """
import sys, psutil
from foveate.actors.reader import Reader, ReaderSetup
from foveate.graph import cluster
from foveate.settings import Camera

def mappings(batch):
    regions = psutil.Process().memory_maps(grouped=False)
    spans = [(*(int(end, 16) for end in region.addr.split("-")), region.path) for region in regions]
    frame = batch[0][0]
    return [path for plane in (frame.luma, *frame.chroma) for a, b, path in spans if a <= plane.ctypes.data < b]

with cluster.connected(200_000_000):
    import ray
    setup = ReaderSetup({0: Camera(source=sys.argv[1])}, 1, None, {}, "attend")
    reader = ray.remote(num_cpus=0)(Reader).remote(setup)
    _, frames = reader.read.options(num_returns=2).remote(0.0, {})
    print(*ray.get(ray.remote(mappings).remote(frames)), sep="\\n")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's memory maps")
def test_another_process_reads_a_frame_in_the_object_store_without_a_copy(data):
    done = subprocess.run(
        [sys.executable, "-c", ZERO_COPY, data / "scenes/plaza/video.mp4"], capture_output=True, text=True
    )
    assert ["plasma" in path for path in done.stdout.splitlines()] == [True] * 3, done.stdout + done.stderr


def test_the_demo_runs_from_a_wheel_with_the_default_model_and_finds_people(tmp_path):
    source = tmp_path / "source"
    for name in "actors", "graph", "lib":
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, source)
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", source
    subprocess.run(pip, check=True)
    shutil.rmtree(source)
    installed = "env", f"PYTHONPATH={tmp_path / 'site'}"
    where = subprocess.run(
        [*installed, sys.executable, "-c", "import foveate.graph as g; print(g.__file__)"],
        capture_output=True,
        text=True,
    )
    assert where.stdout.startswith(str(tmp_path / "site"))

    done = command("demo", before=installed, cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.startswith("Found "), done.stdout + done.stderr
    (out,) = (tmp_path / "runs").iterdir()
    cameras = json.loads((out / "summary.json").read_bytes())["cameras"]
    assert all(camera["found"].get("person") for camera in cameras.values())
    assert {path.name for path in (out / "video").iterdir()} == {"street.mp4", "wide.mp4"}
    assert (out / "report.html").stat().st_size > 5000
