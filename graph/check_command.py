"""`foveate check`: what an operator wants to know before leaving a site running."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foveate.errors import SourceError, UsageError
from foveate.graph.run_command import Device, Model
from foveate.graph.stopping import Stopper

if TYPE_CHECKING:
    from foveate.settings import Camera
    from foveate.sources.info import SourceInfo

AT_ONCE = 16


def check(
    sources: Annotated[list[str], typer.Argument(metavar="CONFIG.yaml", help="A config, or sources as for `run`.")],
    model: Model = None,
    device: Device = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets <camera>.jpg for each camera.")] = Path("snapshots"),
) -> None:
    """Try each camera, draw its masks and zones, fetch the model, and measure how many such cameras fit here."""
    with Stopper() as stopper:
        raise typer.Exit(int(_check(sources, model, device, out, stopper)))


def _check(sources: list[str], model: str | None, device: str | None, out: Path, stopper: Stopper) -> bool:
    """Returns whether a camera failed."""
    from foveate.config import make_settings
    from foveate.detection.model import load_model
    from foveate.graph.capacity import trial

    settings = make_settings(sources, model=model, device=device)
    answering, failed = {}, False
    with ThreadPoolExecutor(AT_ONCE) as pool:
        tries = {name: pool.submit(_try, camera, out / f"{name}.jpg") for name, camera in settings.cameras.items()}
        for name, tried in tries.items():
            try:
                info = answering[name] = tried.result()
                print(f"{name}: {_described(info)}; see {out / name}.jpg")
            except SourceError as error:
                waiting = str(error).startswith("waiting for a push")  # A drone need not be flying yet.
                failed |= not waiting
                print(f"{name}: {'' if waiting else 'FAILED: '}{error}")
    detector = load_model(settings.model, settings.class_names)
    print(f"Model: {detector.path} ({detector.size[0]}×{detector.size[1]}) is on this machine, and needs no network.")
    if videos := {name: info for name, info in answering.items() if not info.still}:
        print(f"Running {len(videos)} camera(s) for some seconds, to measure them...", flush=True)
        print(*trial(settings, videos, stopper), sep="\n")
    return failed


def _try(camera: "Camera", path: Path) -> "SourceInfo":
    from foveate.outputs.snapshot import snapshot
    from foveate.sources.live import probe

    info, frame = probe(camera)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(snapshot(frame, camera))
    except OSError as error:
        raise UsageError(f"Can't write {path}: {error.strerror}. Choose another folder with --out.") from None
    return info


def _described(info: "SourceInfo") -> str:
    size = "{}×{}".format(*info.size) if info.size else None
    rate = f"{info.fps:.4g} fps" if info.fps and not info.still else None
    return ", ".join(filter(None, ("photos" if info.still else info.codec, size, rate)))
