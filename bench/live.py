"""A scene's cameras over RTSP, without re-encoding: drops, latency, accuracy, and the cost of an open live page.

python -m bench.live [--scene site] [--budget 10] [--out DIR]
"""

import argparse
import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.papers.common import DATA
from bench.throughput.meter import time_foveate
from bench.throughput.scenes import Scene, load_scene
from bench.throughput.score import Scorer
from foveate.boxes import iou
from foveate.evaluation.truth import Truth
from foveate.machine import cores
from foveate.report import Record
from tests.made import fetch
from tests.servers import Foveate, Listener, MediaServer, free_port, publish

SETTLE_S = 5.0
ASK_EVERY_S = 0.5
"""As the page does."""


def aligned(records: list[Record], truth: Truth) -> list[Record]:
    """One camera's records of one loop, numbered as its file is. A stream does not say where in the loop it is."""
    camera = records[0]["camera"]
    about = truth.about[camera]
    steps = {round(record["time"] * about.fps): record for record in records}
    steps = {step: record for step, record in steps.items() if step < min(steps) + about.frames}
    agreement = np.zeros(about.frames)
    for step, record in list(steps.items())[::10]:
        boxes = np.array([one["box"] for one in record["objects"] if one["confirmed"]], float).reshape(-1, 4)
        for frame in range(about.frames):
            labels = np.concatenate([truth.rows[camera, frame, name][:, 1:5] for name in about.classes])
            agreement[(frame - step) % about.frames] += iou(boxes, labels).max(1, initial=0).sum()
    return [record | {"frame": (step + int(agreement.argmax())) % about.frames} for step, record in steps.items()]


def one_loop(run: Foveate, seconds: float, page: str | None) -> float:
    """Let the cameras play, with the page open or not. Returns the cores that all of foveate's processes used."""
    began, before_s = time.monotonic(), run.cpu_s()
    while time.monotonic() - began < seconds:
        if page:
            fetch(f"{page}/api/live")
        time.sleep(ASK_EVERY_S)
    return (run.cpu_s() - before_s) / (time.monotonic() - began)


def measure(scene: Scene, settings: dict, folder: Path) -> dict:
    truth, sources = scene.truth(), scene.sources()
    from_files = Scorer(truth).add(time_foveate(sources, **settings).records()).scores()
    with ExitStack() as stack:
        server = stack.enter_context(MediaServer(folder))
        for name, source in sources.items():
            stack.enter_context(publish(source["source"], server.url(name)))
            server.wait_until_published(name)
            source |= {"source": server.url(name), "fps": truth.about[name].fps}
        address, port = f"tcp://127.0.0.1:{free_port()}", free_port()
        listener = stack.enter_context(Listener(address))
        run = stack.enter_context(Foveate(folder, cameras=sources, serve=port, outputs={"zmq": address}, **settings))
        run.until(lambda: {record["camera"] for _, record in list(listener.records)} == set(sources), 120)
        time.sleep(SETTLE_S)
        listener.records.clear()
        closed_cores = one_loop(run, scene.seconds + 1, None)
        heard = list(listener.records)
        open_cores = one_loop(run, scene.seconds, f"http://127.0.0.1:{port}")
        run.stop()
    summary, scorer = run.summary(), Scorer(truth)
    for name in sources:
        if own := [record for _, record in heard if record["camera"] == name]:
            scorer.add(aligned(own, truth))
    latency_ms = [1000 * (at - Listener.decoded_at(record)) for at, record in heard]
    return {
        "scene": scene.title,
        "cores": cores(),
        "dropped_percent": round(100 * summary["dropped"] / (summary["dropped"] + summary["frames"]), 2),
        **{f"latency_p{rank}_ms": round(float(np.percentile(latency_ms, rank))) for rank in (50, 99)},
        "ap50_live": round(scorer.scores()["ap50"], 3),
        "ap50_files": round(from_files["ap50"], 3),
        "cores_used": round(closed_cores, 2),
        "cores_added_by_the_page": round(open_cores - closed_cores, 2),
        **{key: summary[key] for key in ("restarts", "warnings")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", default="site")
    parser.add_argument("--budget", type=float, default=10)
    parser.add_argument("--model", default=str(DATA / "models/yolox_nano.onnx"))
    parser.add_argument("--out", type=Path, default=Path("bench/results"))
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    model = Path(arguments.model)
    settings = {"model": str(model.absolute() if model.is_file() else model), "budget": arguments.budget}
    with tempfile.TemporaryDirectory() as folder:
        result = measure(load_scene(arguments.scene, arguments.out), settings, Path(folder))
    (arguments.out / "live.json").write_text(text := json.dumps(result, indent=2))
    print(text)


if __name__ == "__main__":
    main()
